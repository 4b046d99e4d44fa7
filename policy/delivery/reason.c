#include "policy/delivery/reason.h"

const char *repeat_reason_name(enum repeat_reason reason)
{
    static const char *const names[REPEAT_REASON_COUNT] = {
#define AS_TEXT(name, text) text,
        REPEAT_REASONS(AS_TEXT)
#undef AS_TEXT
    };
    return names[reason];
}
