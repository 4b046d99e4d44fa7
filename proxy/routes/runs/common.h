/* What the routes that need the store share. */
#pragma once

#include "proxy/http/server/caller.h"
#include "proxy/registry/pin.h"
#include "proxy/store/runs/json.h"
#include "proxy/store/runs/lookup.h"

/* A store job cannot be withdrawn, so it may outlive its caller. Waiting with these events, and the address
 * of a pointer to the caller, sets that pointer to NULL when the caller goes. */
extern const struct caller_events forget_caller;

PRINTF_LIKE(3, 4) void refuse_with(struct caller *caller, enum fault_code code, const char *format, ...);
void refuse_unknown_run(struct caller *caller);
/* To a connection's own listener, the runs of others do not exist. */
bool may_reach(const struct caller *caller, struct slice connection);
bool is_found_for(const struct caller *caller, const struct store_lookup *lookup);
/* Once for a request, so that those who stall on one connection's runs keep nobody from another's. */
void charge_to_connection(struct caller *caller, const struct stored_run *run);
/* For a request that is going to last. If its account is over its share, it is refused here. */
MUST_USE bool may_hold_memory(struct caller *caller);
/* Whether there is a caller left, and `job` went well. A caller whose job failed is refused here. */
MUST_USE bool may_respond(struct caller *caller, const struct store_job *job);

/* A 202 also says where the run is. */
void reply_with_run(struct caller *caller, int status, const struct stored_run *run);

/* Each of these refuses the caller and returns false if the query is wrong. A parameter that is missing or
 * empty leaves the result as it is. */

/* `allowed` is the names with ", " between them. A misspelt filter must not widen what a request does. */
MUST_USE bool check_parameters(struct caller *caller, const char *allowed);
MUST_USE bool read_number(struct caller *caller, const char *name, int64_t least, int64_t *number);
MUST_USE bool read_flag(struct caller *caller, const char *name, bool *flag);
MUST_USE bool read_tenant_id(struct caller *caller, const char *name, struct slice *id);
/* On a connection's own listener, it is always of that connection. */
MUST_USE bool read_filter(struct caller *caller, struct run_filter *filter);
/* Decoded, in the caller's arena. */
struct slice read_parameter(struct caller *caller, const char *name);

/* The handlers. `id` is well formed, and lasts as long as the caller. */
void runs_route_show(struct caller *caller, struct slice id);
void runs_route_response(struct caller *caller, struct slice id);
void runs_route_items(struct caller *caller, struct slice id);
void runs_route_asks(struct caller *caller, struct slice id);
void runs_route_request(struct caller *caller, struct slice id);
void runs_route_request_body(struct caller *caller, struct slice id);
void runs_route_replay(struct caller *caller, struct slice id);
void runs_route_remove(struct caller *caller, struct slice id);
void runs_route_rekey(struct caller *caller);
void runs_route_list(struct caller *caller);
void runs_route_replay_many(struct caller *caller);
void runs_route_cancel_many(struct caller *caller);
void runs_route_delete_many(struct caller *caller);
