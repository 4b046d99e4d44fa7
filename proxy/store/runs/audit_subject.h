/* Whose audit record it is. */
#pragma once

#include "policy/value/slice.h"

struct audit_subject {
    struct slice connection;
    struct slice tenant;   /* empty if there is none */
    int64_t tenant_number; /* 0 if it is not known */
};
