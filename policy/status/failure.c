#include "policy/status/failure.h"

bool failure_is_refusal(int status, enum fault_code fault)
{
    static const bool is_own[FAULT_CODES] = {
        [FAULT_BAD_REQUEST] = true,      [FAULT_FORBIDDEN] = true,         [FAULT_UNKNOWN_RUN] = true,
        [FAULT_RUN_CONFLICT] = true,     [FAULT_TOO_LARGE] = true,         [FAULT_UNKNOWN_CONNECTION] = true,
        [FAULT_UNKNOWN_FUNCTION] = true, [FAULT_UNKNOWN_TENANT] = true,    [FAULT_KEY_REUSED] = true,
        [FAULT_TENANT_SUSPENDED] = true, [FAULT_WINDOW_FULL] = true,       [FAULT_CIRCUIT_OPEN] = true,
        [FAULT_OVERLOADED] = true,       [FAULT_STORE_UNAVAILABLE] = true, [FAULT_OUTCOME_UNKNOWN] = true,
        [FAULT_RUN_EXPIRED] = true,
    };
    /* After an answer, it was the API that asked for the wait. */
    return fault == FAULT_WAIT_TOO_LONG ? !status : is_own[fault];
}

bool failure_is_shortage(enum fault_code fault)
{
    return fault == FAULT_WINDOW_FULL || fault == FAULT_WAIT_TOO_LONG || fault == FAULT_OVERLOADED ||
           fault == FAULT_STORE_UNAVAILABLE;
}

struct slice failure_explain(int status, enum fault_code fault, struct arena *arena)
{
    if (fault != FAULT_NONE && !(fault == FAULT_UNEXPECTED_STATUS && status))
        return slice_of(fault_kind(fault)->title);
    if (fault == FAULT_NONE && status == 401)
        return SLICE("The API does not accept the credentials");
    if (fault == FAULT_NONE && status == 429)
        return SLICE("The API is throttling calls");
    return arena_format(arena, "The API answered %d", status);
}

struct slice failure_name(int status, enum fault_code fault, struct arena *arena)
{
    return fault != FAULT_NONE ? slice_of(fault_kind(fault)->code) : arena_number(arena, (uint64_t)status);
}

const char *failure_advice(int status, enum fault_code fault)
{
    static const char *const by_fault[FAULT_CODES] = {
        [FAULT_DNS_FAILED] = "Check the host in baseUrl, and this machine's DNS.",
        [FAULT_CONNECT_FAILED] = "Check that the API is up, and the network to it.",
        [FAULT_CONNECT_TIMEOUT] = "Check that the API is up, and that no firewall drops the way to it.",
        [FAULT_TLS_FAILED] = "Check the API's certificate, and the connection's tls settings.",
        [FAULT_TOKEN_FAILED] = "Check the issuer, and the credentials under auth.",
        [FAULT_PAGING_FAILED] = "Compare the function's paginate with what the API sends.",
        [FAULT_WINDOW_FULL] =
            "Look for a caller that is looping. If the traffic is real, raise window.limit.",
        [FAULT_WAIT_TOO_LONG] = "Send fewer calls, hand them over as runs, or raise pace or maxConnections.",
        [FAULT_OVERLOADED] = "Look for slow calls that pile up, or raise the setting under limits.",
        [FAULT_STORE_UNAVAILABLE] = "Check the store, and that runs.maxBytes leaves room.",
    };
    if (status == 401)
        return "Replace the credentials under auth.";
    if (status == 429)
        return "Set pace below the API's limit, or to \"auto\".";
    if (status >= 400 && status < 500 && (!fault || fault == FAULT_UNEXPECTED_STATUS))
        return "The API turns these requests down. Check what is sent, and where to.";
    return by_fault[fault] ? by_fault[fault] : "Check the API's own status, and what the calls met.";
}
