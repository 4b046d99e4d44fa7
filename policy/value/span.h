/* Spans of time as a person would say them. */
#pragma once

#include "policy/value/arena.h"

/* "250 ms", "3.5 s", "2 h". */
const char *spell_span(struct arena *arena, span_ms span);
