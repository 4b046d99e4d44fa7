#include "proxy/call/attempts.h"

#include "policy/delivery/acted.h"
#include "proxy/io/loop.h"

static struct slice copy_name(struct slice name, struct arena *arena)
{
    return name.length ? arena_copy(arena, name) : name;
}

static struct ask_record *copy_asks(const struct call_history *history, size_t capacity, struct arena *arena)
{
    struct ask_record *copy = ARENA_NEW(arena, struct ask_record, capacity);
    for (size_t i = 0; i < history->ask_count; i++) {
        copy[i] = history->asks[i];
        copy[i].connection = copy_name(copy[i].connection, arena);
    }
    return copy;
}

void attempts_begin(struct attempts *attempts, bool dated)
{
    attempts_date(attempts);
    attempts->started = loop_now();
    attempts->started_at = dated || attempts->records ? wall_now() : 0;
    if (!attempts->first_started)
        attempts->first_started = attempts->started;
}

void attempts_date(struct attempts *attempts)
{
    if (!attempts->records || attempts->started_at)
        return;
    attempts->started_at = wall_now() - (loop_now() - attempts->started);
    attempts->records[attempts->history.ask_count - 1].start = attempts->started_at;
}

void attempts_add(struct attempts *attempts, const struct outcome *outcome, struct slice detail,
                  struct arena *arena)
{
    struct call_history *history = &attempts->history;
    if (history->ask_count >= attempts->capacity) {
        attempts->capacity = 2 * history->ask_count + 1;
        history->asks = attempts->records = copy_asks(history, attempts->capacity, arena);
    }
    attempts->follows_doubt = attempts_leave_doubt(attempts);
    history->ask_count++;
    history->progress.attempts++;
    attempts_amend(attempts, outcome, detail, arena);
}

void attempts_amend(struct attempts *attempts, const struct outcome *outcome, struct slice detail,
                    struct arena *arena)
{
    attempts->last = *outcome;
    attempts->detail = detail.length ? arena_copy(arena, detail) : (struct slice){0};
    attempts->outcome_unknown = outcome_is_unknown(attempts->outcome_unknown, outcome);
    attempts->history.progress.lost_an_ask |= attempts->outcome_unknown;
    attempts->records[attempts->history.ask_count - 1] = (struct ask_record){
        attempts->started_at, loop_now() - attempts->started, outcome_own_status(outcome),
        outcome->fault,       outcome_treated_as(outcome),    attempts->history.connection};
}

void attempts_start_over(struct attempts *attempts, struct retry_state retry, bool follows_doubt)
{
    attempts->history.progress.retry = (struct retry_state){.parks = retry.parks, .rounds = retry.rounds};
    attempts->last = (struct outcome){0};
    attempts->detail = (struct slice){0};
    attempts->follows_doubt = follows_doubt;
    attempts->first_started = 0;
}

bool attempts_leave_doubt(const struct attempts *attempts)
{
    return attempts->follows_doubt || may_have_acted(&attempts->last, ANSWER_UNEXPECTED);
}

struct call_history call_history_copy(struct call_history history, struct arena *arena)
{
    history.asks = copy_asks(&history, history.ask_count + 1, arena);
    history.connection = copy_name(history.connection, arena);
    return history;
}

struct call_history call_history_with_cut_ask(struct call_history history, wall_ms start, struct arena *arena)
{
    struct ask_record *asks = copy_asks(&history, history.ask_count + 1, arena);
    history.connection = copy_name(history.connection, arena);
    asks[history.ask_count++] =
        (struct ask_record){.start = start, .fault = FAULT_OUTCOME_UNKNOWN, .connection = history.connection};
    history.asks = asks;
    history.progress.attempts++;
    history.progress.lost_an_ask = true;
    return history;
}
