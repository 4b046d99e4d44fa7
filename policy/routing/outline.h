/* One of Postern's own routes, as the table that serves it tells it to the OpenAPI description. */
#pragma once

struct route_outline {
    const char *method;
    const char *prefix; /* of its path, with {names} for what varies */
    const char *rest;
    const char *parameters; /* of its query, with ", " between them */
};

typedef void route_visitor(void *owner, struct route_outline route);
