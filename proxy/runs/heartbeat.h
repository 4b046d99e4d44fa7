/* Keeps a replica's lease on a shared store, and is the slow poll behind every notice. */
#pragma once

#include "policy/value/basics.h"

void heartbeat_start(void);
/* Looks around now, because another replica may have ended one of our claims. */
void heartbeat_hurry(void);
/* lease_close() must follow, once the store has closed. */
void heartbeat_stop(void);
/* Since when this replica has lost its lease, or keeps failing to get one; else 0. */
mono_ms heartbeat_lost_since(void);
