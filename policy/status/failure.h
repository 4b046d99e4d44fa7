/* Whose doing a failed call is, and how it is put to whoever is on call. */
#pragma once

#include "policy/value/fault.h"

/* Whether a call that ended so was turned away by Postern itself, which says nothing new of the API. `status`
 * is that of its last answer, if it had one. */
bool failure_is_refusal(int status, enum fault_code fault);
/* Whether such a refusal comes of a limit that an operator can raise, and not of a caller's mistake. */
bool failure_is_shortage(enum fault_code fault);

/* An API's own words may be payload, so a status is explained in ours. The result has no full stop. */
struct slice failure_explain(int status, enum fault_code fault, struct arena *arena);
/* "503", or "connect_failed". */
struct slice failure_name(int status, enum fault_code fault, struct arena *arena);
/* What to do about it, as sentences. */
const char *failure_advice(int status, enum fault_code fault);
