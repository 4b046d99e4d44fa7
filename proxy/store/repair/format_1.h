/* The tables of format 1, since a damaged store of that format may have lost its own word on them. */
#pragma once

#include "proxy/store/engine/sql.h"

/* Inside a transaction of an empty folder. */
void format_1_lay_out(struct database *database);
