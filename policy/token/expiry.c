#include "policy/token/expiry.h"

#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "policy/value/buffer.h"
#include "policy/value/instant.h"

#define LONGEST_LIFE_MS (3650 * DAY_MS)
/* As a life it is 31 years, and as an instant it passed in 2001. */
#define LEAST_EPOCH_SECONDS 1e9

/* NaN if it is none. Microsoft's issuers, among others, send numbers as strings. */
static double number_of(const cJSON *field)
{
    if (!cJSON_IsString(field))
        return cJSON_GetNumberValue(field);
    char *end = NULL;
    double number = strtod(field->valuestring, &end);
    return *end || end == field->valuestring ? NAN : number;
}

static bool read_life(const cJSON *field, struct token_expiry *expiry)
{
    double seconds = number_of(field);
    if (isnan(seconds))
        return false;
    expiry->kind = seconds == 0 ? EXPIRY_UNCLEAR : EXPIRY_AFTER;
    expiry->ms = (span_ms)fmax(0, fmin(seconds * SECOND_MS, LONGEST_LIFE_MS));
    return true;
}

static bool read_instant(const cJSON *field, wall_ms *instant)
{
    double number = number_of(field);
    if (!isnan(number)) {
        *instant = instant_from_epoch(number);
        return true;
    }
    struct slice text = slice_of(cJSON_GetStringValue(field));
    return instant_from_rfc3339(text, instant) || instant_from_http_date(text, instant);
}

/* RFC 7515, appendix C. NULL unless it decodes to JSON. */
static cJSON *parse_base64url(struct slice text)
{
    SCOPED(buffer_release_secret) struct buffer base64 = {0};
    buffer_append(&base64, text);
    buffer_append(&base64, slice_take(SLICE("==="), (4 - text.length % 4) % 4));
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] == '-' || text.data[i] == '_')
            base64.data[i] = text.data[i] == '-' ? '+' : '/';
    SCOPED(buffer_release_secret) struct buffer json = {0};
    int length = EVP_DecodeBlock((unsigned char *)buffer_reserve(&json, base64.length),
                                 (const unsigned char *)base64.data, (int)base64.length);
    return length > 0 ? cJSON_ParseWithLength(json.data, (size_t)length) : NULL;
}

/* The signature is for the API to check. A false `exp` could only change when the token is renewed. */
static bool read_jwt_expiry(struct slice token, wall_ms *instant)
{
    struct slice header = slice_cut(&token, '.');
    struct slice payload = slice_cut(&token, '.');
    if (header.length == 0 || payload.length == 0)
        return false;
    SCOPED(json_release) cJSON *claims = parse_base64url(payload);
    return read_instant(cJSON_GetObjectItemCaseSensitive(claims, "exp"), instant);
}

bool token_expiry_read(struct expiry_fields fields, struct secret token, struct token_expiry *expiry)
{
    *expiry = (struct token_expiry){EXPIRY_UNSAID};
    if (fields.expires_in)
        return read_life(fields.expires_in, expiry);
    if (read_instant(fields.expires_at, &expiry->ms) || read_instant(fields.expires_on, &expiry->ms) ||
        read_jwt_expiry(token.revealed, &expiry->ms))
        expiry->kind = EXPIRY_AT;
    return true;
}

bool token_expiry_read_any(const cJSON *field, struct token_expiry *expiry)
{
    if (number_of(field) < LEAST_EPOCH_SECONDS)
        return read_life(field, expiry);
    expiry->kind = EXPIRY_AT;
    return read_instant(field, &expiry->ms);
}
