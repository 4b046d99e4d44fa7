/* Why an unfinished run is not being sent. */
#pragma once

/* One row a reason: name, what `waitingFor` says, and a sentence for operators. The numbers are stored, so a
 * new row goes last. */
#define RUN_WAITS(ROW)                                                                              \
    ROW(REPEAT, "repeat", "An ask failed, and the wait before its repeat is not over.")             \
    ROW(REDELIVERY, "redelivery", "A round of asks failed, and the next is due after redeliverMs.") \
    ROW(PAUSE, "pause", "The API asked for a pause (pauseOn).")                                     \
    ROW(TOKEN, "token", "The connection has no token that the API takes, and is getting one.")      \
    ROW(NOT_BEFORE, "not_before", "Its Postern-Not-Before has not come.")                           \
    ROW(ORDER, "order", "An earlier run with its order key has not ended.")                         \
    ROW(CIRCUIT, "circuit", "The connection's circuit is open.")                                    \
    ROW(WINDOW, "window", "Runs have used their share of the environment's window.")                \
    ROW(PACE, "pace", "The connection's pace allows no ask yet.")                                   \
    ROW(MAX_CONNECTIONS, "max_connections", "The connection has maxConnections asks under way.")    \
    ROW(SLOT, "slot", "It is due, and stands in line for a slot (runs.slots).")                     \
    ROW(CONNECTION, "connection", "Its connection is missing from the configuration.")              \
    ROW(FUNCTION, "function", "Its function is missing from the configuration, or has moved.")      \
    ROW(TENANT, "tenant", "Its tenant is suspended, or its values do not fit the configuration.")   \
    ROW(STORE, "store", "No run starts until the store can be written again.")                      \
    ROW(RESTART, "restart", "Postern is stopping, and leaves the run to its next start or to a replica.")

enum run_wait {
    WAIT_NONE,
#define AS_CONSTANT(name, ...) WAIT_FOR_##name,
    RUN_WAITS(AS_CONSTANT)
#undef AS_CONSTANT
};
enum {
    RUN_WAIT_COUNT = WAIT_FOR_RESTART + 1
};

/* NULL for WAIT_NONE, and for a number that is no reason. */
const char *run_wait_name(enum run_wait wait);
/* NULL if no reason has this name. */
const char *run_wait_sentence(const char *name);
