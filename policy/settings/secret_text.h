/* What a token, key or id may hold, and which names mark one. */
#pragma once

#include "policy/value/arena.h"

/* Both return NULL, or what is wrong as a phrase, which shows nothing of `text` but a character that is no
 * part of a secret. */
const char *secret_text_problem(struct slice text, struct arena *arena);
/* For a token that is sent after `prefix`. */
const char *secret_prefix_problem(struct slice token, struct slice prefix);

/* Of a header or a parameter. */
bool name_marks_credential(const char *name);
/* Those, and the names that often hold a secret, but may as well hold a version or a type. */
bool name_hints_at_secret(const char *name);
bool name_marks_password(const char *name);
