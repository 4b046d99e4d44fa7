/* What a request to AWS must lose, and how it must be spelled, before it is signed. */
#pragma once

#include "policy/value/fault.h"
#include "policy/value/headers.h"

#define AWS_DATE SLICE("X-Amz-Date")
#define AWS_SESSION_TOKEN SLICE("X-Amz-Security-Token")
#define AWS_PAYLOAD_HASH SLICE("X-Amz-Content-Sha256")

/* Whether a service, by the name that it is signed for, has S3's rules for paths. */
bool aws_is_s3(struct slice service);

/* Whether a header, other than Authorization, belongs to a signature. */
bool aws_header_signs(struct slice name);
/* `target` without the parameters that make a URL presigned. It may be `target` itself. */
struct slice aws_target_unsigned(struct slice target, struct arena *arena);
/* The same, with one spelling for each byte of the query and of S3's path. Servers differ in how they read
 * the others, such as "+" and "%2F", and would then check another text than was signed. */
struct slice aws_target_to_send(struct slice target, bool is_s3, struct arena *arena);

/* What the caller has put in the place of its body's hash, such as UNSIGNED-PAYLOAD; or the empty slice. */
struct slice aws_payload_word(const struct headers *headers);
/* FAULT_NONE, unless the caller's signature is inside its body, where it cannot be replaced. */
struct fault aws_check_payload(const struct headers *headers);
