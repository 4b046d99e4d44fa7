#include "proxy/store/seal/columns.h"

#include "policy/value/arena.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/audit.h"

#define ID_OF_RUN "(SELECT id FROM runs WHERE number = run)"

const struct sealed_table sealed_tables[] = {
    {"tokens",
     "refresh tokens of Postern 0.1",
     {"connection", "fingerprint"},
     {"token"},
     "fingerprint, 0, 0",
     .key_begins_with_text = true},
    {"tenants",
     "tenants",
     {"name"},
     {"tenant_values"},
     "name, 0, 0",
     .key_begins_with_text = true,
     .always_sealed = true},
    {"runs",
     "runs",
     {"number"},
     {"idempotency_key", "order_key", "target", "detail", "progress", "walk_cursor", "answer_headers",
      "answer_body"},
     "id, 0, 0"},
    {"requests", "requests", {"run"}, {"digest", "headers", "body"}, ID_OF_RUN ", 0, 0"},
    {"parts",
     "parts of bodies and datasets",
     {"run", "series", "stop"},
     {"content"},
     ID_OF_RUN ", series, stop"},
    {"excerpts", "answers to failed asks", {"run", "ask"}, {"excerpt"}, ID_OF_RUN ", ask, 0"},
    {"audit",
     "audit records",
     {"number"},
     {"record"},
     AUDIT_ROW ", at, 0",
     .count_growth = ledger_add_audit_bytes},
};

const size_t sealed_table_count = COUNT_OF(sealed_tables);

static struct arena texts;

size_t names_count(const char *const *names)
{
    size_t count = 0;
    while (names[count])
        count++;
    return count;
}

/* Spells `pattern` for each name, with the name for "@", and a parameter for "#" that counts up from `first`.
 */
static const char *spell_each(const char *const *names, const char *pattern, const char *between,
                              size_t first)
{
    SCOPED(buffer_release) struct buffer text = {0};
    for (size_t i = 0; names[i]; i++) {
        buffer_append(&text, slice_of(i ? between : ""));
        for (const char *letter = pattern; *letter; letter++)
            if (*letter == '#')
                buffer_format(&text, "$%zu", first + i);
            else
                buffer_append(&text, *letter == '@' ? slice_of(names[i]) : (struct slice){letter, 1});
    }
    return arena_copy(&texts, buffer_slice(&text)).data;
}

static const char *list(const char *const *names)
{
    return spell_each(names, "@", ", ", 0);
}

static const char *parameters(const char *const *names, size_t first)
{
    return spell_each(names, "#", ", ", first);
}

static struct stretch_statements spell_stretches(const struct sealed_table *table, const char *sought)
{
    const char *key = list(table->key);
    const char *select =
        arena_format(&texts, "SELECT %s, CASE WHEN %s THEN 1 ELSE 0 END, CAST(%s AS BIGINT) FROM %s", key,
                     sought, spell_each(table->columns, "coalesce(length(@), 0)", " + ", 0), table->name)
            .data;
    return (struct stretch_statements){
        arena_format(&texts, "%s ORDER BY %s LIMIT $2", select, key).data,
        arena_format(&texts, "%s WHERE (%s) > (%s) ORDER BY %s LIMIT $2", select, key,
                     parameters(table->key, 3), key)
            .data,
    };
}

static struct table_statements spell(const struct sealed_table *table)
{
    const char *with = spell_each(table->columns, "substr(@, 1, length($1)) = $1", " OR ", 0);
    const char *without =
        spell_each(table->columns, "length(@) > 0 AND substr(@, 1, length($1)) <> $1", " OR ", 0);
    const char *key = list(table->key);
    return (struct table_statements){
        spell_stretches(table, with),
        spell_stretches(table, without),
        arena_format(&texts,
                     "SELECT %s, %s, %s FROM %s WHERE (%s) >= (%s) AND (%s) <= (%s) AND (%s) {skip_locked}",
                     key, table->spot, list(table->columns), table->name, key, parameters(table->key, 2), key,
                     parameters(table->key, 2 + names_count(table->key)), without)
            .data,
        arena_format(&texts, "UPDATE %s SET %s WHERE %s", table->name,
                     spell_each(table->columns, "@ = coalesce(#, @)", ", ", 1),
                     spell_each(table->key, "@ = #", " AND ", 1 + names_count(table->columns)))
            .data,
    };
}

const struct table_statements *statements_of(const struct sealed_table *table)
{
    static struct table_statements spelled[COUNT_OF(sealed_tables)];
    struct table_statements *statements = &spelled[table - sealed_tables];
    if (!statements->lock)
        *statements = spell(table);
    return statements;
}
