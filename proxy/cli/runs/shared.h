/* What the commands under `postern runs` share. */
#pragma once

#include "policy/runs/state.h"
#include "proxy/cli/invocation.h"

/* As invocation_begin(). It starts the target: "/_runs", or "/_runs/ID" if there is an operand. */
MUST_USE bool runs_command_begin(struct invocation *command, struct usage usage, int argc, char **argv);
/* The whole of a command whose one operand is a run's id. `act` gets the `options` that the flags have
 * filled, and returns the exit status. */
int runs_command_on_run(struct usage usage, int argc, char **argv,
                        int (*act)(struct invocation *command, const void *options), const void *options);

/* Sends `target`. NULL, after saying why, unless a run came back. */
MUST_USE cJSON *runs_command_fetch(struct invocation *command, const char *method, const char *header);
bool run_has_ended(const cJSON *run);

int runs_list(int argc, char **argv);
int runs_show(int argc, char **argv);
int runs_asks(int argc, char **argv);
int runs_request(int argc, char **argv);
int runs_wait(int argc, char **argv);
int runs_items(int argc, char **argv);
int runs_replay(int argc, char **argv);
int runs_cancel(int argc, char **argv);
int runs_delete(int argc, char **argv);
