#include "proxy/io/random.h"

#include <openssl/rand.h>

#include "policy/value/memory.h"
#include "proxy/io/loop.h"

static const uint8_t *draw(size_t count)
{
    static _Thread_local uint8_t block[4096];
    static _Thread_local size_t left;
    if (left < count) {
        if (RAND_bytes(block, sizeof block) != 1)
            memory_exhausted(); /* the kernel's generator does not fail, so OpenSSL could not allocate */
        left = sizeof block;
    }
    left -= count;
    return block + left;
}

double random_fraction(void)
{
    uint32_t bits;
    memcpy(&bits, draw(sizeof bits), sizeof bits);
    return bits / 0x1p32;
}

uint64_t random_bits(void)
{
    uint64_t bits;
    memcpy(&bits, draw(sizeof bits), sizeof bits);
    return bits;
}

struct uuid random_key(void)
{
    return uuid_from_random(draw(UUID_BYTES));
}

struct uuid random_id(void)
{
    return uuid_from_time(wall_now(), draw(UUID_BYTES));
}
