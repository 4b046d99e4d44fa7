#include "proxy/registry/environment.h"

#include <stdlib.h>

#include "proxy/io/loop.h"
#include "proxy/share/share.h"

void environment_configure(struct environment_state *state, const struct environment_settings *settings,
                           void (*reopened)(void))
{
    part_retain(&settings->part);
    if (state->settings)
        part_free(&state->settings->part);
    state->settings = settings;
    state->reopened = reopened;
    struct shared_window *shared = state->shared;
    if (share_is_open() && settings->window.limit && settings->window.ms >= SHORTEST_SHARED_WINDOW_MS) {
        state->shared = shared ? shared : shared_window_new(settings->name, reopened);
        shared_window_configure(state->shared, settings->window);
        quarters_configure(&state->quarters, &state->window, state->shared, settings->window);
        return;
    }
    state->shared = NULL;
    quarters_configure(&state->quarters, &state->window, NULL, settings->window);
    shared_window_free(shared);
}

void environment_free(struct environment_state *state)
{
    if (--state->references)
        return;
    quarters_release(&state->quarters);
    shared_window_free(state->shared);
    part_free(&state->settings->part);
    free(state);
}

span_ms environment_wait(const struct environment_state *state, const struct rate *rate, bool run)
{
    return state->shared ? shared_window_wait(state->shared, run)
                         : window_wait(&state->window, rate, run, loop_now());
}

struct window_receipt environment_admit(struct environment_state *state, const struct rate *rate, bool run)
{
    if (state->shared)
        return (struct window_receipt){shared_window_admit(state->shared, run), true};
    window_admit(&state->window, rate, run, loop_now());
    return (struct window_receipt){rate->limit ? state->window.serial : 0, false};
}

void environment_give_back(struct environment_state *state, struct window_receipt receipt)
{
    if (!receipt.serial || receipt.shared != (state->shared != NULL))
        return;
    if (state->shared) {
        shared_window_give_back(state->shared, receipt.serial);
        return;
    }
    bool held_runs = environment_wait(state, &state->settings->window, true);
    window_give_back(&state->window, receipt.serial);
    if (held_runs && !environment_wait(state, &state->settings->window, true))
        state->reopened();
}

struct window_use environment_use(const struct environment_state *state, const struct rate *rate)
{
    if (state->shared)
        return (struct window_use){shared_window_used(state->shared), shared_window_full_for(state->shared)};
    return (struct window_use){window_used(&state->window, rate, loop_now()),
                               environment_wait(state, rate, false)};
}
