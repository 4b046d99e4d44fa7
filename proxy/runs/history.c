#include "proxy/runs/history.h"

#include <limits.h>

#include "proxy/store/clock.h"
#include "proxy/store/runs/excerpts.h"

enum {
    AUDITED_ASKS = 100
};

struct run_past history_past(const struct run_history *history, struct arena *arena)
{
    const struct run_past *past = &history->past;
    size_t all = past->ask_count + history->call.ask_count;
    size_t count = LESSER(all, KEPT_ASKS);
    struct ask_record *asks = ARENA_NEW(arena, struct ask_record, count + 1);
    for (size_t i = 0, from = all - count; i < count; i++, from++)
        asks[i] = from < past->ask_count ? past->asks[from] : history->call.asks[from - past->ask_count];
    return (struct run_past){asks, count, past->total + history->call.progress.attempts};
}

/* ---- Packing ---- */

static void write_numbers(struct buffer *text, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buffer_append_number(text, (uint64_t)GREATER(numbers[i], 0), 10);
        buffer_append(text, SLICE(" "));
    }
}

static void write_last_asks(struct buffer *text, const struct ask_record *asks, size_t count, size_t most)
{
    for (size_t i = count - LESSER(count, most); i < count; i++) {
        const int64_t numbers[] = {asks[i].start, asks[i].duration_ms, asks[i].status};
        write_numbers(text, numbers, COUNT_OF(numbers));
        buffer_append(text, slice_of(asks[i].fault ? fault_kind(asks[i].fault)->code : ""));
        buffer_append(text, SLICE(" "));
        buffer_append_number(text, (uint64_t)asks[i].treated_as, 10);
        if (asks[i].connection.length) {
            buffer_append(text, SLICE(" "));
            buffer_append(text, asks[i].connection);
        }
        buffer_append(text, SLICE("\n"));
    }
}

struct slice history_pack(const struct run_history *history, const struct stored_run *run, int64_t attempts,
                          struct arena *arena)
{
    const struct call_history *call = &history->call;
    const struct call_progress *progress = &call->progress;
    const int64_t head[] = {
        progress->attempts,    progress->counted,      progress->retry.repeats,
        progress->retry.parks, progress->retry.rounds, progress->lost_an_ask,
        run->replays,          history->past.total,    attempts,
    };
    SCOPED(buffer_release) struct buffer text = {0};
    write_numbers(&text, head, COUNT_OF(head));
    buffer_append(&text, SLICE("\n"));
    write_last_asks(&text, history->past.asks, history->past.ask_count,
                    KEPT_ASKS - LESSER(call->ask_count, KEPT_ASKS));
    write_last_asks(&text, call->asks, call->ask_count, AUDITED_ASKS);
    return arena_copy(arena, buffer_slice(&text));
}

/* ---- Unpacking ---- */

static int64_t cut_number_or(struct slice *line, int64_t otherwise)
{
    int64_t number = 0;
    return slice_to_number(slice_cut(line, ' '), &number) ? LESSER(number, INT64_MAX / 4) : otherwise;
}

static int64_t cut_number(struct slice *line)
{
    return cut_number_or(line, 0);
}

static int cut_small_number(struct slice *line)
{
    int64_t number = cut_number(line);
    return number <= INT_MAX / 2 ? (int)number : 0;
}

static struct call_progress cut_progress(struct slice *line)
{
    struct call_progress progress = {0};
    progress.attempts = cut_small_number(line);
    progress.counted = cut_number(line);
    progress.retry.repeats = cut_number(line);
    progress.retry.parks = cut_number(line);
    progress.retry.rounds = cut_number(line);
    progress.lost_an_ask = cut_number(line);
    return progress;
}

static struct ask_record read_ask(struct slice line, struct arena *arena)
{
    struct ask_record ask = {0};
    ask.start = cut_number(&line);
    ask.duration_ms = cut_number(&line);
    ask.status = cut_small_number(&line);
    ask.fault = fault_named(slice_cut(&line, ' '));
    ask.treated_as = cut_small_number(&line);
    ask.connection = line.length ? arena_copy(arena, line) : line;
    return ask;
}

/* The present call's are the last. */
static void read_asks(struct run_history *history, struct slice lines, struct arena *arena)
{
    size_t count = 0;
    for (struct slice rest = lines; rest.length; slice_cut(&rest, '\n'))
        count++;
    if (!count)
        return;
    struct ask_record *asks = ARENA_NEW(arena, struct ask_record, count);
    for (size_t i = 0; i < count; i++)
        asks[i] = read_ask(slice_cut(&lines, '\n'), arena);
    history->call.ask_count = LESSER(count, (size_t)history->call.progress.attempts);
    history->past.ask_count = count - history->call.ask_count;
    history->past.asks = asks;
    history->call.asks = asks + history->past.ask_count;
}

/* A safe ask goes out with no write before it. If its claim is then ended from outside, by a crash or a
 * cancel, only the run's `attempts` shows it. It began no earlier than it was due. */
static void add_cut_asks(struct run_history *history, const struct stored_run *run, int64_t count,
                         struct arena *arena)
{
    const struct call_history *call = &history->call;
    const struct ask_record *last = call->ask_count ? &call->asks[call->ask_count - 1] : NULL;
    wall_ms due_at = store_to_wall(GREATER(run->former_due_at, run->first_claimed_at));
    wall_ms start = GREATER(due_at, last ? last->start + last->duration_ms : run->created_at);
    history->call.connection = run->bound_to;
    for (int64_t i = 0; i < LESSER(count, AUDITED_ASKS); i++)
        history->call = call_history_with_cut_ask(history->call, start, arena);
}

struct run_history history_unpack(const struct stored_run *run, struct arena *arena)
{
    struct slice lines = run->progress;
    struct slice head = slice_cut(&lines, '\n');
    struct run_history history = {.call.progress = cut_progress(&head)};
    int64_t replays = cut_number(&head);
    history.past.total = cut_small_number(&head);
    /* Format 1 ends the head sooner, and leaves out all of this after a page and for a run that is done. */
    bool is_unwritten = !run->progress.length && !run->pages && run->state != RUN_DONE;
    int64_t attempts = cut_number_or(&head, is_unwritten ? 0 : run->attempts);
    read_asks(&history, lines, arena);
    if (replays != run->replays) {
        history = (struct run_history){.past = history_past(&history, arena)};
        attempts = 0;
    }
    if (run->attempts > attempts)
        add_cut_asks(&history, run, run->attempts - attempts, arena);
    return history;
}
