#include "proxy/routes/runs/common.h"

#include <inttypes.h>

#include "policy/delivery/retry.h"
#include "policy/routing/query.h"
#include "policy/settings/tenant.h"
#include "proxy/registry/registry.h"
#include "proxy/routes/refusal.h"
#include "proxy/runs/hindrance.h"
#include "proxy/store/clock.h"
#include "proxy/store/store.h"

static void on_gone(void *owner)
{
    *(struct caller **)owner = NULL;
}

const struct caller_events forget_caller = {.gone = on_gone};

/* A call that did not become a run was not delivered, so it is audited. One that did may have been. */
static void refuse(struct caller *caller, struct fault *fault)
{
    if (caller->awaited && !caller->run) {
        fault->outcome_unknown = true;
        fault->unsafe = !caller->key_is_callers && !retry_is_safe(caller->route.policy, caller->route.method);
    }
    (caller->run ? front_refuse : caller_refuse)(caller, fault);
}

void refuse_with(struct caller *caller, enum fault_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct fault fault = {.code = code, .detail = arena_format_list(&caller->arena, format, arguments)};
    va_end(arguments);
    refuse(caller, &fault);
}

void refuse_unknown_run(struct caller *caller)
{
    refuse_with(caller, FAULT_UNKNOWN_RUN,
                "No run has this id. It may have been deleted, or kept for all of runs.keepMs.");
}

bool may_reach(const struct caller *caller, struct slice connection)
{
    return caller->own_connection.length == 0 || slice_equals(caller->own_connection, connection);
}

bool is_found_for(const struct caller *caller, const struct store_lookup *lookup)
{
    return lookup->found && may_reach(caller, lookup->run.connection);
}

void charge_to_connection(struct caller *caller, const struct stored_run *run)
{
    const struct connection_settings *settings =
        settings_connection(registry_current()->settings, run->connection);
    if (settings)
        caller_charge_to(caller, registry_connection(settings)->state->account);
}

bool may_hold_memory(struct caller *caller)
{
    if (budget_admits(caller->account))
        return true;
    refuse_with(caller, FAULT_OVERLOADED,
                "Other readers and calls hold this one's share of limits.memoryBytes.");
    return false;
}

bool may_respond(struct caller *caller, const struct store_job *job)
{
    if (!caller || job->result == STORE_OK)
        return caller != NULL;
    struct fault fault =
        fault_make(&caller->arena, FAULT_STORE_UNAVAILABLE, "The store failed: %s.", store_status()->error);
    fault.outcome_unknown = job->result == STORE_IN_DOUBT;
    fault.unsafe = caller->run && !retry_is_safe(caller->route.policy, caller->route.method);
    /* An SDK shows only its last try's error, and an earlier try with this key may have become a run. */
    if (caller->run && caller->awaited && caller->key_is_callers) {
        fault.detail = ARENA_JOIN(&caller->arena, fault.detail,
                                  SLICE(" Send the call again with the same idempotency key."));
        fault.outcome_unknown = true;
        fault.unsafe = false;
    }
    refuse(caller, &fault);
    return false;
}

void reply_with_run(struct caller *caller, int status, const struct stored_run *run)
{
    struct headers headers = {0};
    if (status == 202)
        headers_add(&headers, &caller->arena, SLICE("Location"),
                    ARENA_JOIN(&caller->arena, SLICE("/_runs/"), run->id));
    caller_reply_json(caller, status, &headers, run_to_json(run, hindrance_of(run).wait));
}

struct slice read_parameter(struct caller *caller, const char *name)
{
    struct slice value = {0};
    query_get(target_query(caller->route.target), slice_of(name), &value, &caller->arena);
    return value;
}

static bool is_listed(struct slice name, struct slice list)
{
    while (list.length)
        if (slice_equals(name, slice_trim(slice_cut(&list, ','))))
            return true;
    return false;
}

bool check_parameters(struct caller *caller, const char *allowed)
{
    struct slice query = target_query(caller->route.target);
    struct slice rest = query;
    for (struct parameter parameter; query_next(&rest, &parameter);) {
        struct slice name = query_decode(parameter.name, &caller->arena);
        struct slice value;
        if (parameter.text.length == 0 ||
            (is_listed(name, slice_of(allowed)) && query_get(query, name, &value, &caller->arena) == 1))
            continue;
        refuse_with(caller, FAULT_BAD_REQUEST,
                    "The parameter \"%.*s\" is unknown or repeated. This route takes: %s.",
                    SLICE_ARGS(slice_take(parameter.name, 64)), allowed[0] ? allowed : "none");
        return false;
    }
    return true;
}

bool read_number(struct caller *caller, const char *name, int64_t least, int64_t *number)
{
    struct slice text = read_parameter(caller, name);
    if (text.length == 0 || (slice_to_number(text, number) && *number >= least))
        return true;
    refuse_with(caller, FAULT_BAD_REQUEST,
                "The parameter \"%s\" must be a whole number, %" PRId64 " or more.", name, least);
    return false;
}

bool read_flag(struct caller *caller, const char *name, bool *flag)
{
    struct slice text = read_parameter(caller, name);
    *flag = slice_equals(text, SLICE("true"));
    if (*flag || text.length == 0 || slice_equals(text, SLICE("false")))
        return true;
    refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"%s\" must be true or false.", name);
    return false;
}

bool read_tenant_id(struct caller *caller, const char *name, struct slice *id)
{
    *id = read_parameter(caller, name);
    if (id->length == 0 || tenant_id_is_valid(*id))
        return true;
    refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"%s\" must be a tenant's id: " TENANT_ID_RULE ".",
                name);
    return false;
}

/* An unset variable in a script must not widen a filter to all runs. Only a list takes an empty `connection`
 * for any. */
static bool check_filter_values(struct caller *caller)
{
    static const char *const names[] = {"connection", "tenant", "idempotencyKey", "order"};
    struct slice query = target_query(caller->route.target);
    bool is_list = slice_equals(caller->method, SLICE("GET"));
    for (size_t i = is_list ? 1 : 0; i < COUNT_OF(names); i++) {
        struct slice value = {0};
        if (query_get(query, slice_of(names[i]), &value, &caller->arena) && !value.length) {
            refuse_with(caller, FAULT_BAD_REQUEST,
                        "The parameter \"%s\" is empty. Give it a value, or leave it out.", names[i]);
            return false;
        }
    }
    return true;
}

bool read_filter(struct caller *caller, struct run_filter *filter)
{
    if (!check_filter_values(caller))
        return false;
    struct slice state = read_parameter(caller, "state");
    filter->by_state = state.length > 0;
    struct slice connection = read_parameter(caller, "connection");
    filter->connection = connection.length ? connection : caller->own_connection;
    filter->tenant = read_parameter(caller, "tenant");
    if (filter->by_state && !run_state_named(state, &filter->state))
        refuse_with(caller, FAULT_BAD_REQUEST,
                    "The parameter \"state\" must be queued, running, parked, done, failed or cancelled.");
    else if (filter->connection.length && !header_is_token(filter->connection))
        refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"connection\" must be a connection's name.");
    else if (filter->tenant.length && !tenant_id_is_valid(filter->tenant))
        refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"tenant\" must be a tenant's id.");
    else if (!may_reach(caller, filter->connection))
        refuse_with(caller, FAULT_UNKNOWN_CONNECTION,
                    "This listener is the connection \"%.*s\"'s own, and shows nothing of another.",
                    SLICE_ARGS(caller->own_connection));
    else
        return true;
    return false;
}
