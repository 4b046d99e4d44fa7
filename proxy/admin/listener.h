/* The admin listener's HTTP server, on libmicrohttpd. It takes GET and HEAD, and never a body. */
#pragma once

#include "policy/settings/settings.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct admin_request {
    struct slice path; /* decoded */
    struct MHD_Connection *connection;
};

bool admin_request_has(const struct admin_request *request, const char *parameter, struct slice *value);

struct admin_response {
    int status;
    const char *type;
    struct buffer body; /* the listener frees it */
};

typedef struct admin_response admin_handler(const struct admin_request *request);

/* Returns NULL, with a sentence in `error`, if it cannot listen on them all. */
struct admin_listener *admin_listener_new(const struct listen_addresses *addresses, admin_handler *handler,
                                          struct buffer *error);
void admin_listener_free(struct admin_listener *listener);
