/* What a database engine provides. Everything else in the store is written once, on top of this.
 *
 * All of it blocks. A function that fails says why through sql_fail(). */
#pragma once

#include "policy/value/map.h"
#include "policy/value/secret.h"
#include "proxy/store/engine/sql.h"

enum sql_word {
    SQL_WORD_SERIAL,
    SQL_WORD_KEY,
    SQL_WORD_BYTES,
    SQL_WORD_CHURNING,
    SQL_WORD_WIDE,
    SQL_WORD_LOCK,
    SQL_WORD_SKIP_LOCKED,
    SQL_WORD_KEEP,
    SQL_WORD_AMONG,
    SQL_WORD_END_AMONG,
    SQL_WORD_NOW,
    SQL_WORD_AS_JSON,
    SQL_WORD_LISTED,
    SQL_WORD_PARAMETER, /* what goes before a parameter's number */
    SQL_WORDS
};

struct engine {
    const char *words[SQL_WORDS];

    /* The commit of a transaction that is not `synced` may be undone by a power cut. */
    void (*begin)(struct database *database, bool synced);
    /* A failure after which the commit may yet have happened also sets `in_doubt`. */
    void (*commit)(struct database *database);
    /* Follows every failure, inside a transaction or not. */
    void (*rollback)(struct database *database);
    /* Whether new runs may be taken in, without using the room that is kept for finishing the old. */
    bool (*has_room)(struct database *database);
    /* Optional: whether its files can take a new run of `bytes` and stay near `runs.maxBytes`. */
    bool (*fits)(struct database *database, int64_t bytes);

    /* The schema's version, which is 0 in an empty store. Both are called inside a transaction. */
    int64_t (*read_version)(struct database *database);
    void (*write_version)(struct database *database, int64_t version);

    /* The result belongs to the engine, and lasts until `close`. */
    void *(*prepare)(struct database *database, const char *text);
    void (*run)(struct database *database, void *statement, const struct sql_value *values, size_t count);
    void (*count_changed)(struct database *database, int64_t *count);
    /* Only for an engine whose statements are carried out later than they are run. */
    void (*take_later)(struct database *database, store_step *take, struct store_job *job);
    /* Waits until every statement has been carried out. */
    void (*settle)(struct database *database);
    bool (*next)(struct database *database);
    struct sql_value (*column)(struct database *database, int index);

    /* Idles until `descriptor` is readable or something has been `heard`. It may return sooner. */
    void (*wait)(struct database *database, int descriptor);

    /* Optional, and outside a transaction: leaves no trace in its files of values that were replaced. */
    void (*scrub)(struct database *database);

    /* Frees the database. A store that was not `accepted` is left as it was found. */
    void (*close)(struct database *database, bool accepted);

    /* Whether replicas use it at the same time. Only such an engine has the rest. */
    bool shared;
    /* As `commit`, but without waiting. What is run next is outside the transaction. */
    void (*send_commit)(struct database *database);
    /* Outside a transaction. The lines are added to what every other replica has `heard`. */
    void (*notify)(struct database *database, struct slice notices);
    /* Ends all of another replica's connections, and with them any locks that it holds. */
    void (*evict)(struct database *database, int64_t owner);
};

/* What a failure says of the store: see sql_fail(), sql_refuse() and sql_condemn(). */
enum store_trouble {
    STORE_AWAY,
    STORE_REFUSED,
    STORE_DAMAGED
};

/* An engine embeds this, zeroed, in its own state. */
struct database {
    const struct engine *engine;
    struct buffer error; /* empty unless something has failed */
    enum store_trouble trouble;
    bool in_doubt;
    bool is_of_one_value; /* the failure, which then says nothing of the store's health */
    bool may_pass;        /* the failure was a deadlock or the like, so the work is worth trying again */
    _Atomic bool hurried; /* set by the loop's thread when it is waiting to stop */
    struct buffer heard;
    int column;
    uint64_t statements;     /* counts those that were run */
    uint64_t takings;        /* counts the uses of sql_take_later() */
    struct sealing *sealing; /* see seal/sealed.c */
    struct map prepared;     /* by the address of the text */

    /* Optional: looks at each new session of a shared store, and fails if it must not be used. */
    void (*admit)(struct database *database);
    /* NULL for a command. It is told what a long opening is doing, or NULL if nothing new. It fails to end
     * the opening. */
    void (*progress)(struct database *database, const char *phrase);
    bool migrating; /* the opening has begun to change an older format */
};

void database_forget_failure(struct database *database);
/* Rolls back first. */
void database_recover(struct database *database);
/* For an engine that has freed what `prepare` gave. */
void database_forget_statements(struct database *database);
void database_close(struct database *database, bool accepted);

/* If the store cannot be used, these return a database that has failed, whose `trouble` says how. NULL, with
 * a phrase in `error`, means STORE_REFUSED. */
struct database *sqlite_open(const char *folder, struct buffer *error);
struct database *postgres_open(struct secret url, struct buffer *error);
/* Whether libpq is there and understands the URL. Call it before a second thread may open a connection. */
MUST_USE bool postgres_can_try(struct secret url, struct buffer *error);

/* A replica has one connection for each of these. */
enum postgres_role {
    POSTGRES_FOR_RUNS,
    POSTGRES_FOR_LIMITS,
    POSTGRES_FOR_LEASE,
    POSTGRES_ROLES
};

/* A further connection, which is made when it is first used. */
struct database *postgres_open_for(enum postgres_role role, struct secret url);
/* Tells every folder `runs.maxBytes`, from any thread. */
void sqlite_limit_size(int64_t bytes);
