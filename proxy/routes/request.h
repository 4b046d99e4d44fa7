/* The call that a waiting caller asks for. */
#pragma once

#include "proxy/call/call.h"
#include "proxy/http/server/caller.h"

/* It borrows from the caller. */
struct call_request request_of_caller(const struct caller *caller, enum call_kind kind);
/* How the observer knows a request whose route has a connection. */
struct observed observed_caller(const struct caller *caller);
