/* The operator's commands as callers of a running Postern. Every function blocks, and says on standard error
 * why it failed. */
#pragma once

#include <curl/curl.h>

#include "policy/value/json.h"
#include "proxy/cli/target.h"

/* Zeroed until it is opened. */
struct client {
    struct arena arena; /* also for the command's own use */
    struct target target;
    CURL *curl;
};

struct client_request {
    const char *method; /* GET if NULL */
    struct slice target;
    struct slice body;   /* JSON, if `data` is not NULL */
    bool is_repeatable;  /* though it has a `method` */
    const char *header;  /* one more, or NULL */
    span_ms patience_ms; /* the longest silence; 0 takes the usual */
    /* Optional. Takes each whole line of a 2xx as it arrives, without its line feed. False stops. */
    bool (*line)(void *owner, struct slice line);
    void *owner;
};

struct client_response {
    long status;
    struct buffer body;
};

MUST_USE bool client_open(struct client *client, enum target_role role, struct target_flags flags);
void client_close(struct client *client);

/* One exchange, for a command that has several under way on handles of its own. It borrows `request`. */
struct client_transfer {
    CURL *curl;
    const struct client_request *request;
    struct client_response *response;
    struct curl_slist *headers;
};

void client_begin(struct client *client, struct client_transfer *transfer);
/* `code` is how libcurl ended it. False if no whole response came. */
MUST_USE bool client_end(struct client *client, struct client_transfer *transfer, CURLcode code);
/* Says why a whole response is not a 2xx. */
void client_explain_refusal(const struct client *client, CURL *curl, const struct client_response *response);

/* False if no whole response came. The caller releases the body either way. */
MUST_USE bool client_exchange(struct client *client, const struct client_request *request,
                              struct client_response *response);
/* False unless a whole 2xx came. */
MUST_USE bool client_send(struct client *client, const struct client_request *request);
/* The same, and gives its body. The caller releases that either way. */
MUST_USE bool client_receive(struct client *client, const struct client_request *request,
                             struct buffer *body);
/* NULL unless a 2xx came with a JSON object that has `member`. */
MUST_USE cJSON *client_fetch(struct client *client, const struct client_request *request, const char *member);
/* Says that what answered is not the listener that was wanted. */
void client_explain_stranger(const struct client *client, long status);
/* Of the last response; empty if it had none. */
struct slice client_header(const struct client *client, const char *name);

/* Adds a query parameter to `target`, unless `value` is NULL. */
void query_add(struct buffer *target, const char *name, const char *value);
