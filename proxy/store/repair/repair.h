/* `postern store repair`: makes a sound store of all that can be read in a damaged one. It never opens a
 * sealed value, so it needs no key. */
#pragma once

#include "policy/value/buffer.h"

/* Blocks. `report` gets what was found and done, in paragraphs. False, with a sentence in `error`, if the
 * store is not sound now; its files then have the bytes that they had. */
MUST_USE bool store_repair(const char *path, struct buffer *report, struct buffer *error);
