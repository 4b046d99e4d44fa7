#include "proxy/store/seal/sealed.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"

struct sealing {
    struct envelopes *envelopes;
    struct arena values;
    uint64_t statement;    /* the one that `values` are for */
    struct buffer trouble; /* with the last value that did not open */
    mono_ms log_again_at;
};

static struct sealing *sealing_of(struct database *database)
{
    if (!database->sealing) {
        database->sealing = NEW(struct sealing);
        database->sealing->envelopes = envelopes_new();
    }
    return database->sealing;
}

void sealing_release(struct database *database)
{
    struct sealing *sealing = database->sealing;
    if (!sealing)
        return;
    envelopes_free(sealing->envelopes);
    arena_release(&sealing->values);
    buffer_release(&sealing->trouble);
    free(sealing);
    database->sealing = NULL;
}

struct sql_value sql_sealed(struct database *database, struct spot spot, struct slice plain)
{
    struct sealing *sealing = sealing_of(database);
    if (sealing->statement != database->statements)
        arena_release(&sealing->values);
    sealing->statement = database->statements;
    if (spot.always_sealed && keys_first() == NO_KEY)
        sql_fail(database, "%s must be sealed, and Postern started without storeKey", spot.column);
    return sql_bytes(envelope_close(sealing->envelopes, spot, plain, &sealing->values));
}

static void note_trouble(struct sealing *sealing, struct spot spot, struct slice stored, enum opening opening)
{
    struct buffer *trouble = &sealing->trouble;
    buffer_truncate(trouble, 0);
    buffer_format(trouble, "the %s of %.*s ", spot.column, SLICE_ARGS(spot.row));
    if (opening == OPENING_LACKS_KEY) {
        buffer_format(trouble, "is sealed with the key " KEY_ID_FORMAT ", but ", envelope_key(stored));
        keys_describe(trouble);
    } else {
        buffer_format(trouble, "does not open: it has been changed, or moved from another row");
    }
    if (since_boot() < sealing->log_again_at)
        return;
    sealing->log_again_at = since_boot() + SECOND_MS;
    log_message(LOG_LEVEL_ERROR, opening == OPENING_LACKS_KEY ? "store_key_missing" : "seal_broken",
                "In the store, %s.", trouble->data);
}

struct slice sql_open_sealed(struct database *database, struct spot spot, struct slice stored,
                             enum opening *worst)
{
    struct sealing *sealing = sealing_of(database);
    struct slice plain = {0};
    enum opening opening = envelope_open(sealing->envelopes, spot, stored, &plain);
    if (opening != OPENED)
        note_trouble(sealing, spot, stored, opening);
    *worst = GREATER(*worst, opening);
    return plain;
}

struct slice sql_try_sealed(struct database *database, struct spot spot, enum opening *worst)
{
    return sql_open_sealed(database, spot, sql_take_bytes(database), worst);
}

void sql_fail_unopened(struct database *database)
{
    database->is_of_one_value |= !sql_failed(database);
    sql_fail(database, "%s", database->sealing->trouble.data);
}

struct slice sql_take_sealed(struct database *database, struct spot spot)
{
    enum opening opening = OPENED;
    struct slice plain = sql_try_sealed(database, spot, &opening);
    if (opening != OPENED)
        sql_fail_unopened(database);
    return plain;
}
