/* AWS's errors, which say by a code what other APIs say by a status. */
#pragma once

#include "policy/settings/settings.h"

/* An error that is longer is none of AWS's own. */
#define AWS_ERROR_BYTES (64 * KIB)

/* The text of the first element of this name in XML as AWS writes it, with no attributes; or empty. */
struct slice aws_xml_text(struct slice xml, const char *name);

/* An error's code, from X-Amzn-ErrorType or from a body in XML or JSON. It lives in `arena`, or borrows. */
struct slice aws_error_code(const struct headers *headers, struct slice body, struct arena *arena);
/* 401 for a code that says that the keys have expired, 429 for one that throttles, and otherwise 0. */
int aws_error_meaning(struct slice code);

/* Adds to `rules`, after the user's own, those that treat such errors as what they mean. */
void aws_add_treat_rules(struct treat_rules *rules, struct arena *arena);

/* Overwrites the session token of an ask with `sent` headers wherever the `body` of its answer echoes it.
 * Returns whether it did. */
bool aws_mask_echoes(struct buffer *body, const struct headers *sent);
