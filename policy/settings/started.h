/* What Postern started with and only a restart can change: its listeners, the store and its keys. */
#pragma once

#include "policy/settings/settings.h"

struct started;

/* Copies what it needs. */
struct started *started_new(const struct settings *settings);
void started_free(struct started *started);

bool started_has_store(const struct started *started);
bool started_has_store_key(const struct started *started);
/* An open address that takes calls from other machines, or NULL. */
const char *started_exposed_address(const struct started *started);

/* Lists the keys of reloaded `settings` that differ from what is really in force, and puts the top-level ones
 * back. */
void started_impose(const struct started *started, struct settings *settings, struct buffer *keys);
