/* Order keys. For the store's thread.
 *
 * The unfinished runs of one key, connection and tenant stand in a line, sorted by `order_place`. A run joins
 * at the back, blocked: it has no `due_at` and no `began_at`, so neither claims nor expiry ever meet it. Only
 * the first in line is released, and it then has place 0, so that nothing can get before it. An end takes a
 * run out of its line, and the state does not change with a release.
 *
 * Whoever changes a line does not decide what follows from that, since another replica may be changing it
 * unseen. Lines are only noted, and order_release() looks at them as the transaction's last act, under locks
 * that it takes in one order and holds until the commit. So of two transactions that touch a line, the later
 * sees all that the earlier did. It waits for nothing while it holds them, so they cause no deadlock. */
#pragma once

#include "proxy/store/runs/run.h"

/* The `order_line` of a run that has an order key: a digest that is never 0. Two lines that shared one would
 * only wait for each other. For any thread. */
int64_t order_line_of(const struct stored_run *run);

/* For SQL: the place behind every run that the statement can see. Ties are broken by `number`. */
#define BACK_OF(line)                                                                    \
    "1 + coalesce((SELECT order_place FROM runs AS other WHERE other.order_line = " line \
    " AND other.order_place IS NOT NULL ORDER BY other.order_place DESC LIMIT 1), 0)"

/* A run has joined or left this line. Does nothing with 0. */
void order_touch(int64_t line);
/* The same, for a run that has joined. Its `blocked` is right once the transaction is over, so it is borrowed
 * until then. */
void order_join(struct stored_run *run);
/* Puts a run that has just been queued again at the back of its line. */
void order_send_back(struct database *database, int64_t number, int64_t line);
/* The same for the `number` and `order_line` in each row of a statement, those that were accepted first going
 * first. Returns how many rows there were. */
int64_t order_send_all_back(struct database *database);

/* A run was ended while `owner` had it. In a shared store its line stands still until that replica has let go
 * of it or is gone, or an ask of that run could follow one of the next. */
void order_hold(struct database *database, const struct stored_run *run, int64_t owner);
/* For a sweep of a shared store. Lifts the holds that are over, and then gives the `number` of each run that
 * we are to let go of. The next call takes it that we have. */
void order_review_holds(struct database *database);

/* Just before every commit: releases the first run of each line that was touched. */
void order_release(struct database *database);
/* Follows every commit or rollback. */
void order_forget(void);

/* For a store from which runs were lost, or in which they were ended without ends.h: makes every line move
 * again. Inside a transaction, which it leaves ready to commit. */
void order_mend(struct database *database);
