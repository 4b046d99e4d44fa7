#include "proxy/store/seal/sealed.h"

struct sql_value sql_sealed(struct database *database, struct spot spot, struct slice plain)
{
    (void)database, (void)spot;
    return sql_bytes(plain);
}

struct slice sql_take_sealed(struct database *database, struct spot spot)
{
    (void)spot;
    return sql_take_bytes(database);
}
