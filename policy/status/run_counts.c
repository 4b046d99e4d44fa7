#include "policy/status/run_counts.h"

static mono_ms earlier(mono_ms a, mono_ms b)
{
    return a == UNKNOWN_TIME || b == UNKNOWN_TIME ? GREATER(a, b) : LESSER(a, b);
}

static void add_waiting(struct waiting_runs *sum, struct waiting_runs more)
{
    if (sum->count)
        more = (struct waiting_runs){sum->count + more.count, earlier(sum->oldest_at, more.oldest_at),
                                     earlier(sum->due_at, more.due_at),
                                     earlier(sum->next_try_at, more.next_try_at), sum->parked + more.parked};
    *sum = more;
}

void run_counts_add_waiting(struct run_counts *counts, enum run_wait wait, struct waiting_runs more,
                            int64_t newest)
{
    assert((int)wait < RUN_WAIT_COUNT);
    add_waiting(&counts->waiting, more);
    add_waiting(&counts->by_wait[wait], more);
    counts->newest = GREATER(counts->newest, newest);
}

static void add_cause(struct run_counts *counts, struct failed_runs more)
{
    struct failed_runs *causes = counts->causes;
    size_t place = 0;
    while (place < counts->cause_count &&
           (causes[place].status != more.status || causes[place].fault != more.fault))
        place++;
    if (place < counts->cause_count)
        more.count += causes[place].count;
    else if (place < MOST_CAUSES)
        counts->cause_count++;
    else if (causes[--place].count >= more.count)
        return;
    for (; place && causes[place - 1].count < more.count; place--)
        causes[place] = causes[place - 1];
    causes[place] = more;
}

void run_counts_add_failed(struct run_counts *counts, struct failed_runs more, mono_ms first_at,
                           mono_ms last_at)
{
    counts->first_failed_at = counts->failed ? earlier(counts->first_failed_at, first_at) : first_at;
    counts->last_failed_at = counts->failed ? GREATER(counts->last_failed_at, last_at) : last_at;
    counts->failed += more.count;
    add_cause(counts, more);
}

bool run_wait_needs_person(enum run_wait wait)
{
    return wait == WAIT_FOR_CONNECTION || wait == WAIT_FOR_FUNCTION || wait == WAIT_FOR_TENANT;
}

/* Runs behind an order key wait for whatever the first of their line does. */
static int precedence(enum run_wait wait)
{
    if (wait == WAIT_FOR_CONNECTION || wait == WAIT_FOR_FUNCTION)
        return 2;
    return wait != WAIT_FOR_ORDER;
}

enum run_wait run_counts_main_wait(const struct run_counts *counts)
{
    enum run_wait found = WAIT_NONE;
    for (enum run_wait wait = WAIT_NONE + 1; (int)wait < RUN_WAIT_COUNT; wait++) {
        int64_t count = counts->by_wait[wait].count;
        int ahead = precedence(wait) - precedence(found);
        if (count && (!found || ahead > 0 || (ahead == 0 && count > counts->by_wait[found].count)))
            found = wait;
    }
    return found;
}
