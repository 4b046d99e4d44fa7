/* What the tables of routes do not say: what each route is for and gives, and what its parameters mean. */
#pragma once

#include "policy/value/slice.h"

struct response_text {
    const char *status;
    const char *about;
    const char *type;   /* NULL if it has no body */
    const char *schema; /* NULL if it is any bytes */
};

struct operation_text {
    const char *route; /* "GET /_runs/{id}" */
    const char *name;
    const char *summary;
    struct response_text responses[2]; /* beside faults */
    const char *headers;               /* of its request, with ", " between them */
    const char *request;               /* the schema of its body */
};

struct parameter_text {
    const char *name;
    const char *schema;
    const char *about;
    const char *under; /* the start of the paths that it is for, unless that is any other */
};

/* A call takes any method, and so its `route` has none. These abort if there is no such. */
const struct operation_text *operation_text(struct slice route);
const struct parameter_text *parameter_text(struct slice name, struct slice path);
