#include "policy/value/instant.h"

#include <curl/curl.h>
#include <math.h>
#include <time.h>

#define LEAST_EPOCH_MS 1e12
/* Far beyond any date that is meant, and far from overflow. */
#define LATEST_MS 1e15

enum {
    DATE_BYTES = 64
};

static bool terminate(struct slice text, char copy[DATE_BYTES])
{
    text = slice_take(text, DATE_BYTES);
    size_t length = LESSER(slice_find(text, '\0'), DATE_BYTES - 1);
    if (length)
        memcpy(copy, text.data, length);
    copy[length] = '\0';
    return length == text.length;
}

/* strptime() alone would take a year of two digits, and the 31st of any month. */
static const char *read_day(const char *date, struct tm *parts)
{
    const char *rest = strspn(date, "0123456789") == 4 ? strptime(date, "%Y-%m-%d", parts) : NULL;
    struct tm normal = *parts;
    (void)timegm(&normal);
    return normal.tm_mday == parts->tm_mday ? rest : NULL;
}

bool instant_from_rfc3339(struct slice text, wall_ms *instant)
{
    char date[DATE_BYTES];
    struct tm parts = {0};
    const char *rest = terminate(text, date) ? read_day(date, &parts) : NULL;
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    span_ms fraction = 0;
    if (rest && *rest == '.')
        for (span_ms unit = 100; *++rest >= '0' && *rest <= '9'; unit /= 10)
            fraction += (*rest - '0') * unit;
    rest = rest ? strptime(rest, *rest == 'z' ? "z" : "%z", &parts) : NULL;
    if (!rest || *rest)
        return false;
    long offset = parts.tm_gmtoff;
    *instant = (timegm(&parts) - offset) * SECOND_MS + fraction;
    return true;
}

/* Reading a date costs libcurl as much as a whole call costs us, and an API's Date changes once a second. */
bool instant_from_http_date(struct slice text, wall_ms *instant)
{
    static _Thread_local struct reading {
        char date[DATE_BYTES];
        time_t seconds;
    } last;
    struct reading reading;
    /* libcurl would also take a day with no time, and so many a bare number. */
    if (!terminate(text, reading.date) || !strchr(reading.date, ':'))
        return false;
    reading.seconds = strcmp(reading.date, last.date) == 0 ? last.seconds : curl_getdate(reading.date, NULL);
    last = reading;
    if (reading.seconds >= 0)
        *instant = LESSER(reading.seconds, (wall_ms)LATEST_MS / SECOND_MS) * SECOND_MS;
    return reading.seconds >= 0;
}

wall_ms instant_from_epoch(double number)
{
    return (wall_ms)fmax(0, fmin(number < LEAST_EPOCH_MS ? number * SECOND_MS : number, LATEST_MS));
}
