#include "proxy/store/tenants/tenant.h"

struct spot tenant_spot(struct slice name)
{
    return (struct spot){.column = "tenant_values", .row = name, .always_sealed = true};
}

void tenant_list_release(struct tenant_list *list)
{
    arena_release_secret(&list->arena);
    *list = (struct tenant_list){0};
}

/* Values that do not open fail their own tenant, and no other. */
static struct stored_tenant take_row(struct database *database, struct arena *arena)
{
    struct stored_tenant tenant = {.name = arena_copy(arena, sql_take_bytes(database))};
    tenant.number = sql_take_integer(database);
    tenant.revision = sql_take_integer(database);
    tenant.suspension = arena_copy(arena, sql_take_bytes(database));
    tenant.created_at = sql_take_integer(database);
    tenant.updated_at = sql_take_integer(database);
    tenant.is_deleted = tenant.created_at == 0;
    enum opening opening = OPENED;
    if (!tenant.is_deleted)
        tenant.values.revealed =
            arena_copy(arena, sql_try_sealed(database, tenant_spot(tenant.name), &opening));
    return tenant;
}

void tenant_list_take(struct database *database, struct tenant_list *list)
{
    tenant_list_release(list);
    SCOPED(buffer_release) struct buffer rows = {0};
    for (; sql_next(database); list->count++) {
        struct stored_tenant tenant = take_row(database, &list->arena);
        buffer_append(&rows, (struct slice){(const char *)&tenant, sizeof tenant});
    }
    if (rows.data)
        list->items = memcpy(arena_take(&list->arena, rows.length), rows.data, rows.length);
}

void tenant_names_add(struct buffer *names, struct slice name)
{
    if (names->length)
        buffer_truncate(names, names->length - 1);
    buffer_format(names, "%c\"%.*s\"]", names->length ? ',' : '[', SLICE_ARGS(name));
}
