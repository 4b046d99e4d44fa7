/* The configuration in force, joined to the state that carries over from one configuration to the next. */
#pragma once

#include "proxy/config/config.h"
#include "proxy/registry/connection.h"

/* The top-level settings that calls and runs read while they are under way. */
struct common_settings {
    size_t references;
    struct limits limits;
    struct runs_settings runs;
    struct log_settings log;
};

/* Gives up one reference. */
void common_settings_free(struct common_settings *common);

/* One whole configuration. A call does not hold it, but only a `struct pin`. */
struct registry {
    size_t references;
    struct settings *settings;
    struct router *router;
    struct common_settings *common;
    uv_work_t freeing;
};

/* Takes `settings`, and puts them in force. */
void registry_open(struct settings *settings);
/* Takes `reload`, and puts it in force at once, in a time that does not grow with its size. */
void registry_reload(struct reload reload);
void registry_close(void);
/* Has the one in force share its windows, paces and pauses, as later ones will. For share_open(). */
void registry_start_sharing(void);
/* The one in force. Take a reference to keep it past this turn of the loop. */
struct registry *registry_current(void);
struct registry *registry_retain(struct registry *registry);
void registry_free(struct registry *registry);

/* `settings` must be of the configuration in force. The result lasts for this turn of the loop. */
struct connection *registry_connection(const struct connection_settings *settings);
struct environment_state *registry_environment(const struct environment_settings *settings);

/* `ready` is called whenever runs that had to wait may start early: a circuit closed or lost its probe, an
 * ask left room under `maxConnections`, a window reopened, or the configuration or a tenant changed. It gets
 * the name of the connection, as "shop@acme" for a tenant, which is empty if it may be any. */
void registry_on_ready(void (*ready)(struct slice connection));
/* Has that called at the end of this turn, for any connection. */
void registry_tell_ready(void);
/* Both call it at once. */
void registry_tell_name_ready(struct slice name);
void registry_tell_connection_ready(const struct connection *connection);
