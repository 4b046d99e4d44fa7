/* Every end of a run passes through here, so that in the same transaction it leaves its line (order.h) and
 * gets its notice (policy/runs/on_end.h). For the store's thread, but for ends_configure(). */
#pragma once

#include "policy/routing/route.h"
#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/runs/run.h"

/* For the loop's thread. Where a policy of this configuration has an `onEnd`, it counts in place of the one
 * that a run was accepted with. `router` is borrowed until the next call, and may be NULL. */
void ends_configure(const struct router *router);

/* ---- Ends that do not come from the run's own stint ----
 *
 *   SQL(database, CANCEL_RUNS " WHERE ... $3 ..." RETURNING_ENDED, CANCEL_VALUES, ...);
 *   ends_take(database, &cancelled);
 *
 * The condition must hold only for unfinished runs. Each step of a long job releases the next in line, so
 * cancel the newest first. The runs may be deleted at once. Once the job is done, give each to
 * stint_revoke().
 */
#define END_RUNS(state, wall_time)                                \
    "UPDATE runs SET state = " state ", finished_at = " wall_time \
    ", former_state = state, former_owner = owner,"               \
    " owner = NULL, began_at = NULL, due_at = NULL, order_place = NULL, " COUNT_CUT_ASK
#define CANCEL_RUNS END_RUNS(CANCELLED, "$1") ", ended_at = $2, fault = NULL, detail = NULL"
#define CANCEL_VALUES sql_integer(wall_now()), sql_integer(store_now())
#define RETURNING_ENDED " RETURNING " RUN_HISTORY ", former_state, former_owner"

/* Adds the statement's runs to `ended`, with their history and `former_state`, counts them in the ledger, and
 * returns how many they were. It runs no statement, so it may be put off with sql_take_later(). */
int64_t ends_take(struct database *database, struct run_list *ended);

/* ---- Ends that do ---- */

/* After a statement that ends `run` in `state` unless its claim is lost: whether ends_take_saved() needs the
 * run's RUN_HISTORY. */
bool ends_note_save(const struct stored_run *run, enum run_state state);
/* Only if that statement did end it. As ends_take(), it may be put off. */
void ends_take_saved(struct database *database);

/* ---- Ends made by a repair, which has neither the configuration nor the keys for a notice ---- */

/* Leaves the notices of the runs that failed at this very time to whoever opens the store next. */
void ends_leave_untold(struct database *database, wall_ms finished_at);
/* Takes up some of those. Returns whether there may be more. */
bool ends_tell_untold(struct database *database);

/* After the last step of every transaction's jobs, and before its ledger is written. */
void ends_follow_up(struct database *database);
