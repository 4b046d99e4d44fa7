/* Randomness for any thread, drawn from OpenSSL a block at a time. */
#pragma once

#include "policy/value/uuid.h"

/* From 0 up to, but not including, 1. */
double random_fraction(void);
uint64_t random_bits(void);
/* For an idempotency key. */
struct uuid random_key(void);
/* For a call or a run: later ones sort later. */
struct uuid random_id(void);
