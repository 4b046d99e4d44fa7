#include "proxy/routes/request.h"

struct call_request request_of_caller(const struct caller *caller, enum call_kind kind)
{
    return (struct call_request){
        .kind = kind,
        .pin = *caller->pin,
        .route = &caller->route,
        .id = uuid_slice(&caller->id),
        .key = caller->key,
        .headers = caller->forwarded,
        .body = caller->body,
        .declares_length = caller->declares_length,
        .timeout_ms = caller->own.timeout_ms,
    };
}
