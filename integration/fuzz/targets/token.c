/* An issuer's status on a line, and then its reply. */
#include "integration/fuzz/input.h"
#include "policy/token/login.h"

#define SECRET SLICE("c1ient_s3cret")

static void check_grant(const struct token_reply *reply)
{
    struct slice token = reply->access_token.revealed;
    assert(header_is_value(token) && token.length <= TOKEN_BYTES && slice_trim(token).length == token.length);
    assert(reply->expiry.ms >= 0 || reply->expiry.kind == EXPIRY_AT);
    const struct token_arrival arrival = {.requested = 1000, .now = 1010, .wall_now = 1800000000000};
    span_ms trial_ms = 0;
    struct token_life life = token_life(reply->expiry, arrival, &trial_ms);
    assert((life.renew_at == TOKEN_ENDLESS) == (reply->expiry.kind == EXPIRY_UNSAID));
    assert(life.renew_at <= GREATER(life.expires_at, arrival.now));
    /* Only a life that the issuer itself counts as over makes a token useless. */
    assert(life.renew_at > arrival.now || reply->expiry.kind == EXPIRY_AFTER);
}

static void check_as_login(int status, struct slice body, struct arena *arena)
{
    const struct auth_settings auth = {.token_at = SLICE("/data/0/token"), .expires_at = SLICE("/end")};
    struct token_reply reply = login_reply_read(&auth, status, body, arena);
    assert(is_one_line(reply.problem) && reply.problem.length < 200 && !holds(reply.problem, SECRET));
    assert((reply.problem.length == 0) != (reply.access_token.revealed.length == 0));
    if (reply.problem.length)
        return;
    assert(status / 100 == 2 && reply.expiry.kind != EXPIRY_UNSAID);
    check_grant(&reply);
}

void fuzz(struct slice input, struct arena *arena)
{
    int64_t status;
    if (!slice_to_number(slice_take(slice_cut(&input, '\n'), 3), &status))
        return;
    check_as_login((int)status, input, arena);
    struct token_reply reply = token_reply_read((int)status, input, &(struct secret){SECRET}, 1, arena);
    assert((reply.problem.length == 0) != (reply.access_token.revealed.length == 0));
    assert(is_one_line(reply.problem) && reply.problem.length < 200 && !holds(reply.problem, SECRET));
    assert(is_one_line(reply.refresh_token.revealed));
    if (reply.problem.length)
        return;
    assert(status / 100 == 2);
    check_grant(&reply);
}
