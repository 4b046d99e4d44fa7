#include "proxy/store/engine/postgres/libpq.h"

#include <dlfcn.h>

struct libpq libpq;

static void *find(void *library, const char *name, bool *complete)
{
    void *function = dlsym(library, name);
    *complete = *complete && function;
    return function;
}

bool libpq_load(struct buffer *error)
{
    static bool complete;
    if (complete)
        return true;
    void *library = dlopen("libpq.so.5", RTLD_NOW);
    if (!library) {
        buffer_format(error, "PostgreSQL's client library is not installed (%s)", dlerror());
        return false;
    }
    complete = true;
#define FIND(name) libpq.name = (__typeof__(libpq.name))find(library, "PQ" #name, &complete);
    LIBPQ_FUNCTIONS(FIND)
#undef FIND
    if (!complete)
        buffer_format(error, "libpq.so.5 is older than version 14");
    return complete;
}

/* Its indented lines are guesses at the cause, and the others are one for each address that it tried. */
void libpq_append_message(struct buffer *out, struct slice message)
{
    struct slice previous = {0};
    while (message.length) {
        struct slice line = slice_cut(&message, '\n');
        if (line.length == 0 || line.data[0] == '\t' || slice_equals(line, previous))
            continue;
        buffer_format(out, "%s%.*s", previous.length ? "; " : "",
                      SLICE_ARGS(slice_take(line, line.length - (line.data[line.length - 1] == '.'))));
        previous = line;
    }
}
