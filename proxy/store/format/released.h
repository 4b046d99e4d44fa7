/* Takes a shared store of format 1 from the replicas of 0.1 that may still be using it.
 *
 * They look at the format only when they start, and cannot be told anything. So triggers make their claims
 * find no run, and then their refreshes find the token taken, while all else goes on: they accept runs, renew
 * their leases and save what is under way. Only then are the tables locked. A trigger has to be committed to
 * have any effect, so each acts only while the migration's transaction holds a lock. If that fails or is
 * killed, they go on by themselves.
 *
 * What keeps them out afterwards is in from_1.c. */
#pragma once

#include "proxy/store/format/progress.h"

/* Refuses a role that could stop them, but could not migrate. */
void released_check_rights(struct database *database);
/* For a command, which must not take the store from replicas that would have none to follow them. */
void released_require_gone(struct database *database);
/* Adds a trigger that is needed and missing, if any. If it has, commit, and ask again. */
MUST_USE bool released_add_gate(struct database *database);
/* Waits until they have nothing under way, and locks the tables. */
void released_take_over(struct progress *progress);
