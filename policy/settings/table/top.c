/* The top level of a configuration. Rows are read in order, so each comes after those that it refers to. */
#include "policy/settings/table/rows.h"

#define STRUCT struct rate
static const struct setting window_settings[] = {
    {"limit", &kind_number, FIELD(limit), "The most calls in one window.", RANGE(1, MOST_CALLS),
     DEFAULT(3000)},
    {"ms", &kind_number, FIELD(ms), "How long a window lasts.", RANGE(1, YEAR_MS), DEFAULT(60000)},
    {0},
};
static const struct section window_section = {"window", window_settings};
#undef STRUCT

#define STRUCT struct environment_settings
static const struct setting environment_settings[] = {
    {"window", &kind_section, FIELD(window), "Refuses calls past a limit, so that a runaway loop stops here.",
     .section = &window_section, .can_be_off = true, DEFAULT({})},
    {0},
};
const struct section environment_section = {"environment", environment_settings};
#undef STRUCT

#define STRUCT struct limits
static const struct setting limits_settings[] = {
    {"headBytes", &kind_number, FIELD(head_bytes),
     "The head of a request or of an answer, each alone; also its trailers.", RANGE(1024, 16 * MIB),
     DEFAULT(65536)},
    {"bodyBytes", &kind_number, FIELD(body_bytes), "A direct call's request body.", RANGE(0, MOST_BYTES),
     DEFAULT(1073741824)},
    {"storedBytes", &kind_number, FIELD(stored_bytes), "A run's request or answer, or one page.",
     RANGE(1, 512 * MIB), DEFAULT(67108864)},
    {"spoolBytes", &kind_number, FIELD(spool_bytes), "All temporary files together.", RANGE(0, MOST_BYTES),
     DEFAULT(4294967296)},
    {"memoryBytes", &kind_number, FIELD(memory_bytes),
     "The memory that callers, the pool, answers, pages and runs hold together. By default 128 MiB, or half "
     "the container's limit if that is less.",
     RANGE(MIB, MOST_BYTES)},
    {"calls", &kind_number, FIELD(calls),
     "Direct calls at once. One of several connections gets three quarters at most.", RANGE(1, MOST_AT_ONCE),
     DEFAULT(10000)},
    {0},
};
static const struct section limits_section = {"limits", limits_settings};
#undef STRUCT

#define STRUCT struct runs_settings
static const struct setting runs_settings[] = {
    {"slots", &kind_number, FIELD(slots),
     "How many run at once. Unless it is set, one connection gets 48 at most.", RANGE(1, MOST_AT_ONCE),
     DEFAULT(256)},
    {"maxAgeMs", &kind_number, FIELD(max_age_ms), "A run that is unfinished after this fails.",
     RANGE(1, 10 * YEAR_MS), DEFAULT(604800000)},
    {"keepMs", &kind_number, FIELD(keep_ms), "How long done and cancelled runs, and audit records, are kept.",
     RANGE(0, 10 * YEAR_MS), DEFAULT(604800000)},
    {"maxBytes", &kind_number, FIELD(max_bytes), "New runs are refused once the store is this large.",
     RANGE(1, MOST_BYTES), DEFAULT(10737418240)},
    {"leaseMs", &kind_number, FIELD(lease_ms),
     "With PostgreSQL, the runs of a replica that is silent for this long are taken over.",
     RANGE(1000, 10 * MINUTE_MS), DEFAULT(20000)},
    {0},
};
static const struct section runs_section = {"runs", runs_settings};
#undef STRUCT

#define STRUCT struct shutdown_settings
static const struct setting shutdown_settings[] = {
    {"quietMs", &kind_number, FIELD(quiet_ms), "Postern exits once nothing has been under way for this long.",
     RANGE(0, DAY_MS), DEFAULT(1000)},
    {"graceMs", &kind_number, FIELD(grace_ms), "Calls and runs are cut after this long.", RANGE(0, DAY_MS),
     DEFAULT(25000)},
    {0},
};
static const struct section shutdown_section = {"shutdown", shutdown_settings};
#undef STRUCT

#define STRUCT struct log_settings
static const struct setting log_settings[] = {
    {"calls", &kind_boolean, FIELD(calls), "Adds a line for every call.", DEFAULT(false)},
    {0},
};
static const struct section log_section = {"log", log_settings};
#undef STRUCT

#define STRUCT struct traces_settings
static const struct setting traces_settings[] = {
    {"url", &kind_url, FIELD(url), "The collector's OTLP/HTTP endpoint. One with no path gets `/v1/traces`.",
     REQUIRED},
    {"headers", &kind_headers, FIELD(headers), "Added to every export."},
    {"sample", &kind_fraction, FIELD(sample),
     "The share of calls that is traced, of those that come with no valid `traceparent`.", DEFAULT(1)},
    {"serviceName", &kind_line, FIELD(service_name), "The `service.name` of the spans.", DEFAULT("postern")},
    {"tls", &kind_section, FIELD(tls), "Whom to trust, and who to be.", .section = &tls_section},
    {"allowPlaintext", &kind_boolean, FIELD(allow_plaintext),
     "Lets credentials in `headers` go over `http://` beyond this machine.", DEFAULT(false)},
    {0},
};
static const struct section traces_section = {"traces", traces_settings, .finish = finish_traces};
#undef STRUCT

#define STRUCT struct settings
static const struct setting top_settings[] = {
    {"$schema", &kind_ignored, NO_FIELD, "Tells an editor where the output of `postern schema` is."},
    {"listen", &kind_listen, FIELD(listen), "Where calls come in. Changes on restart.",
     DEFAULT("127.0.0.1:7070")},
    {"admin", &kind_admin, FIELD(admin), "Where probes, metrics and the status page are. Changes on restart.",
     DEFAULT("127.0.0.1:7071")},
    {"clientToken", &kind_token, FIELD(client_token),
     "What callers must present. Needed by a `listen` that is neither loopback nor a Unix socket."},
    {"store", &kind_store, FIELD(store), "Keeps runs, audit records and refresh tokens. Changes on restart."},
    {"storeKey", &kind_store_keys, FIELD(store_keys),
     "Encrypts what the store holds. Of a list, the first seals and all open. Changes on restart.",
     .needs_store = true},
    {"environments", &kind_environments, NO_FIELD,
     "Groups of connections that share a window. `default` always exists.", .section = &environment_section},
    {"defaults", &kind_defaults, NO_FIELD,
     "Policy for every connection and function that does not say otherwise.", .section = &policy_section},
    {"connections", &kind_connections, NO_FIELD, "The APIs.", .section = &connection_section, REQUIRED},
    {"functions", &kind_functions, NO_FIELD, "Named, configured calls.", .section = &function_section},
    {"runs", &kind_section, FIELD(runs), "Calls that are stored, and carried out in the background.",
     .section = &runs_section, DEFAULT({}), .needs_store = true},
    {"limits", &kind_section, FIELD(limits), "Bounds on what Postern takes in.", .section = &limits_section,
     DEFAULT({})},
    {"shutdown", &kind_section, FIELD(shutdown), "What follows SIGTERM.", .section = &shutdown_section,
     DEFAULT({})},
    {"log", &kind_section, FIELD(log), "What is logged beside events and failures.", .section = &log_section,
     DEFAULT({})},
    {"traces", &kind_section, FIELD(traces), "Sends OpenTelemetry spans to a collector.",
     .section = &traces_section},
    {0},
};
const struct section top_section = {"top", top_settings, .finish = finish_top};
#undef STRUCT
