/* The table of settings. It drives reading, defaults, merging, the JSON Schema and the reference page. */
#pragma once

#include "policy/settings/read/reader.h"

struct setting;

/* A sort of value. Text has `parse`, and may come from a variable or a file; all else has `read`. Either
 * fills `field`, or lists errors and returns false. */
struct kind {
    bool (*read)(struct reader *reader, const struct node *node, const struct setting *setting, void *field);
    bool (*parse)(struct reader *reader, const struct node *node, const struct setting *setting,
                  struct credential text, void *field);
    const char *allowed; /* follows "must be"; NULL where the row says it: see setting_allowed() */
    const char *schema;  /* JSON Schema, with ' for "; for text, what it asks beyond being a string */
    bool is_scalar;      /* a number or a boolean, which may come from a variable or a file too */
    bool is_structural;  /* it decides what a request is made of, so it is never a tenant's */
    bool takes_list;     /* a tenant's value for it may be a list */
    bool keeps_spaces;   /* text from a variable or a file loses only its line ends */
};

#define SAME_FOR_ALL_TENANTS "cannot be a tenant's value: it is the same for all of them"

/* A section's variant is the value of its `type`, or for policy settings the profile. */
#define VARIANT(value) (1U << (value))
#define EVERY_VARIANT (~0U)

struct setting {
    const char *key;
    const struct kind *kind;
    size_t offset; /* of its field in the section's struct */
    size_t size;
    const char *about;

    const char *fallback; /* the default, in JSON */
    struct {
        unsigned variants;
        const char *fallback;
    } except;
    unsigned only;     /* the variants that it applies to, unless that is all of them */
    unsigned required; /* the variants that need it */
    bool needs_store;  /* unless it is false, null or an empty list */
    bool takes_tenant; /* of a connection's: the strings in it may be {"tenant": NAME} */

    int64_t least, most;           /* of a number */
    const char *const *choices;    /* by the enum's values, from `least` to `most` */
    const struct section *section; /* of an object, or of each member of a map */
    bool can_be_off;               /* `false` leaves the object's struct zeroed */
};

/* A JSON object with known keys. */
struct section {
    const char *name;
    const struct setting *settings; /* ends with a row that has no key */
    bool typed;                     /* its first row is `type` */
    bool has_policy;                /* it also takes the policy settings */
    /* The rules that span settings. It runs even if some were wrong, and finds those zeroed. */
    void (*finish)(struct reader *reader, const struct node *node, void *target);
};

#define SETTINGS_FOREACH(setting_, section) \
    for (const struct setting *setting_ = (section)->settings; (setting_)->key; (setting_)++)

extern const struct section top_section, policy_section, environment_section, connection_section,
    function_section, tls_section;

/* Whether its keys are names, and its section is that of each value. */
bool setting_is_map(const struct setting *setting);
/* Appends what the setting must be, as a phrase. */
void setting_allowed(const struct setting *setting, struct buffer *out);
/* Appends the choices that are among `variants`: "a", "b" or "c". */
void setting_list_choices(const struct setting *setting, unsigned variants, struct buffer *out);
/* Lists the error that says what the setting must be, and returns false. */
bool setting_refuse(struct reader *reader, const struct node *node, const struct setting *setting);
/* Reads one value, which must be written. */
bool setting_read(struct reader *reader, const struct node *node, const struct setting *setting, void *field);

/* Reads an object into the struct `target`, with the defaults of what it leaves out. */
bool section_read(struct reader *reader, const struct node *node, const struct section *section,
                  void *target);
/* Reads only the settings that the object writes, and has no eye for other keys. */
void section_read_written(struct reader *reader, const struct node *node, const struct section *section,
                          void *target);
/* Fills `target` with the defaults of one variant. */
void section_read_defaults(struct reader *reader, const struct section *section, int variant, void *target);
/* Lists the keys of the object that the section does not have. */
void section_refuse_unknown(struct reader *reader, const struct node *node, const struct section *section);
/* Copies, key by key, the settings that `json` writes. */
void section_merge(const struct section *section, const cJSON *json, const void *from, void *into);
