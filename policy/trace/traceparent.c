#include "policy/trace/traceparent.h"

enum {
    FLAGS_AT = 53,
    FLAG_SAMPLED = 1,
    FLAG_RANDOM = 2, /* Level 2: the trace's id ends in random bytes */
    DRAWN_DIGITS = 8,
};

static const struct traceparent blank = {"00-00000000000000000000000000000000-0000000000000000-00"};

/* Capitals are not allowed. */
static bool is_digit(char byte)
{
    static const bool digits[256] = {['0' ... '9'] = true, ['a' ... 'f'] = true};
    return digits[(unsigned char)byte];
}

static unsigned digit_value(char digit)
{
    return ((unsigned)digit & 0xf) + ((unsigned)digit >> 6 & 1) * 9;
}

static bool are_digits(const char *text, size_t count)
{
    bool all = true;
    for (size_t i = 0; i < count; i++)
        all &= is_digit(text[i]);
    return all;
}

/* An id follows a hyphen, and is not all zeros. */
static bool has_id(const char *text, size_t at, size_t length)
{
    return text[at - 1] == '-' && are_digits(text + at, length) &&
           memcmp(text + at, blank.text + at, length) != 0;
}

static bool fits_its_version(struct slice value)
{
    if (value.length < TRACEPARENT_LENGTH || !are_digits(value.data, 2) ||
        slice_starts_with(value, SLICE("ff")))
        return false;
    return value.length == TRACEPARENT_LENGTH ||
           (!slice_starts_with(value, SLICE("00")) && value.data[TRACEPARENT_LENGTH] == '-');
}

struct slice traceparent_find(const struct headers *headers)
{
    const struct header *found = NULL;
    for (size_t i = 0; i < headers->count; i++) {
        if (headers->items[i].kind != HEADER_TRACEPARENT)
            continue;
        if (found)
            return (struct slice){0};
        found = &headers->items[i];
    }
    return found ? found->value : (struct slice){0};
}

bool traceparent_read(struct slice value, struct traceparent *parent)
{
    const char *text = value.data;
    if (!fits_its_version(value) || !has_id(text, TRACE_ID_AT, TRACE_ID_LENGTH) ||
        !has_id(text, SPAN_ID_AT, SPAN_ID_LENGTH) || text[FLAGS_AT - 1] != '-' ||
        !are_digits(text + FLAGS_AT, 2))
        return false;
    *parent = blank;
    memcpy(parent->text + TRACE_ID_AT, text + TRACE_ID_AT, FLAGS_AT - TRACE_ID_AT);
    /* Flags that we do not know must not be passed on. */
    parent->text[FLAGS_AT + 1] =
        (char)('0' + (digit_value(text[FLAGS_AT + 1]) & (FLAG_SAMPLED | FLAG_RANDOM)));
    return true;
}

struct traceparent traceparent_start(struct slice id, bool sampled)
{
    struct traceparent parent = blank;
    size_t count = 0;
    for (size_t i = 0; i < id.length && count < TRACE_ID_LENGTH; i++)
        if (is_digit(id.data[i]))
            parent.text[TRACE_ID_AT + count++] = id.data[i];
    if (!has_id(parent.text, TRACE_ID_AT, TRACE_ID_LENGTH)) /* a damaged store may have any id */
        parent.text[TRACE_ID_AT] = '1';
    parent.text[SPAN_ID_AT] = '1';
    parent.text[FLAGS_AT + 1] = sampled ? '1' : '0';
    return parent;
}

struct traceparent traceparent_or_start(struct slice value, struct slice id)
{
    struct traceparent parent;
    return traceparent_read(value, &parent) ? parent : traceparent_start(id, false);
}

/* A UUID ends in random digits. */
bool trace_is_drawn(struct slice id, double share)
{
    uint32_t lot = 0;
    for (size_t i = id.length - LESSER(id.length, DRAWN_DIGITS); i < id.length; i++)
        lot = lot << 4 | digit_value(id.data[i]);
    return lot < share * 0x1p32;
}

struct traceparent traceparent_child(const struct traceparent *parent, uint64_t random)
{
    struct traceparent child = *parent;
    random = GREATER(random, 1);
    for (size_t i = 0; i < SPAN_ID_LENGTH; i++, random >>= 4)
        child.text[SPAN_ID_AT + i] = "0123456789abcdef"[random & 0xf];
    return child;
}

bool traceparent_is_sampled(const struct traceparent *parent)
{
    return digit_value(parent->text[FLAGS_AT + 1]) & FLAG_SAMPLED;
}
