/* GET /_runs/ID/asks. */
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/observe/audit.h"
#include "proxy/routes/runs/common.h"
#include "proxy/runs/history.h"
#include "proxy/store/runs/excerpts.h"

struct telling {
    struct store_story story;
    struct caller *caller;
};

static struct slice excerpt_numbered(const struct store_story *story, int64_t ask)
{
    for (size_t i = 0; i < story->excerpt_count; i++)
        if (story->excerpts[i].ask == ask)
            return story->excerpts[i].text;
    return (struct slice){0};
}

static void write_asks(struct buffer *out, const struct store_story *story, struct arena *arena)
{
    struct run_history history = history_unpack(&story->run, arena);
    /* An unsafe ask is noted as a crash would leave it, which is not yet true. */
    if (story->run.state == RUN_RUNNING && story->run.asking == EXPOSURE_UNSAFE && history.call.ask_count) {
        history.call.ask_count--;
        history.call.progress.attempts--;
    }
    struct run_past all = history_past(&history, arena);
    for (size_t i = 0; i < all.ask_count; i++) {
        int64_t number = all.total - (int64_t)(all.ask_count - 1 - i);
        struct slice body = excerpt_numbered(story, number);
        json_write_raw(out, NULL, SLICE("{"));
        json_write_integer(out, "number", number);
        audit_describe_ask(out, &all.asks[i]);
        if (body.length)
            json_write_text(out, "body", body);
        buffer_append(out, SLICE("}"));
    }
}

static void respond(struct caller *caller, struct store_story *story)
{
    if (!story->found || !may_reach(caller, story->run.connection)) {
        refuse_unknown_run(caller);
        return;
    }
    charge_to_connection(caller, &story->run);
    struct header type = {SLICE("Content-Type"), SLICE("application/json")};
    struct buffer body = {0};
    buffer_append(&body, SLICE("{\"asks\":["));
    write_asks(&body, story, &story->arena);
    buffer_append(&body, SLICE("]}\n"));
    caller_reply(caller, 200, &(struct headers){.items = &type, .count = 1}, &body);
}

static void on_read(struct store_job *job)
{
    struct telling *telling = OWNER_OF(job, struct telling, story.job);
    if (may_respond(telling->caller, job))
        respond(telling->caller, &telling->story);
    arena_release(&telling->story.arena);
    free(telling);
}

void runs_route_asks(struct caller *caller, struct slice id)
{
    struct telling *telling = NEW(struct telling);
    telling->caller = caller;
    telling->story.job.done = on_read;
    telling->story.id = arena_copy(&telling->story.arena, id);
    caller_wait(caller, &forget_caller, &telling->caller);
    store_read_story(&telling->story);
}
