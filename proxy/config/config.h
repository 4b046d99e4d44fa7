/* Reads the configuration and the files that it names, and watches them. */
#pragma once

#include "policy/routing/route.h"

/* What the command line said. Any field may be NULL. */
struct config_source {
    const char *file;
    const char *const *connects; /* NAME=URL */
    size_t connect_count;
    const char *listen;
    const char *admin;
    const char *store;
    const char *const *only; /* see `struct settings_input` */
};

struct config;

/* Borrows `source`. */
struct config *config_new(const struct config_source *source);
/* Stops watching. No callback follows. */
void config_free(struct config *config);

/* Blocks. Returns settings that the caller owns, or NULL with one line for each error in `errors`. */
MUST_USE struct settings *config_load(struct config *config, struct buffer *errors);

/* All of a good reload that takes time in proportion to the configuration, and so is made off the loop. */
struct reload {
    struct settings *settings;
    struct router *router;
    struct buffer
        changes; /* from settings_list_changes(): environments and connections, since the last good load */
};

void reload_release(struct reload *reload);

/* From now on, reloads off the loop whenever a file changes. `reloaded` takes ownership of the reload. A
 * bad reload is logged here, and changes nothing. */
void config_watch(struct config *config, void (*reloaded)(struct reload reload));
/* Reloads now, changed or not. */
void config_reload(struct config *config);

struct reload_trouble {
    mono_ms since; /* 0 if there is none */
    struct buffer text;
};

/* Both last until a good reload is without them. They name settings and files, and show no value. */
struct reload_troubles {
    const char *file;                   /* the configuration's, or NULL */
    struct reload_trouble errors;       /* the first lines of those of the last reload */
    struct reload_trouble restart_keys; /* that were changed, and change only on restart */
};

const struct reload_troubles *config_troubles(void);

/* As tenant_settings_new(). It reads no file, so it may be called on the loop. */
MUST_USE const struct connection_settings *config_fill_pattern(const struct connection_settings *pattern,
                                                               struct tenant_identity tenant,
                                                               struct secret values, struct buffer *problem);

/* Blocks. Reads one credential's file as config_load() does. False if it is unreadable or empty. */
MUST_USE bool config_read_secret(const char *path, struct buffer *value);
