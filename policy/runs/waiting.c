#include "policy/runs/waiting.h"

#include "policy/value/slice.h"

static const struct {
    const char *name;
    const char *sentence;
} waits[] = {
#define AS_ROW(name, ...) [WAIT_FOR_##name] = {__VA_ARGS__},
    RUN_WAITS(AS_ROW)
#undef AS_ROW
};

const char *run_wait_name(enum run_wait wait)
{
    return (size_t)wait < COUNT_OF(waits) ? waits[wait].name : NULL;
}

const char *run_wait_sentence(const char *name)
{
    for (size_t i = WAIT_NONE + 1; i < COUNT_OF(waits); i++)
        if (strcmp(name, waits[i].name) == 0)
            return waits[i].sentence;
    return NULL;
}
