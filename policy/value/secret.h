/* A credential. It has a type of its own so that it cannot reach a log or a fault by accident. */
#pragma once

#include "policy/value/slice.h"

struct secret {
    struct slice revealed; /* its owner wipes it */
};

/* Takes the same time wherever the two differ. */
bool secret_matches(struct secret secret, struct slice guess);

struct secrets {
    const struct secret *items;
    size_t count;
};
