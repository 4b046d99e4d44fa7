/* Keeps a permit going: gives it a clock, and carries its reports to the store. */
#pragma once

#include "policy/share/permit.h"
#include "policy/value/multimap.h"
#include "proxy/io/timer.h"
#include "proxy/store/limits/holdings.h"

struct allowance;

struct allowance_events {
    struct permit_usage (*usage)(struct allowance *allowance);
    /* Optional: takes the place of permit_granted(). */
    void (*granted)(struct allowance *allowance, const struct share_report *report,
                    const struct share_grant *grant);
    /* Optional: every replica's use of every window, about once a second. */
    void (*overview)(struct allowance *allowance, const struct overview_row *rows);
    /* What the permit allows may have changed. */
    void (*changed)(struct allowance *allowance);
};

/* Embed it, zeroed, in its owner. */
struct allowance {
    const struct allowance_events *events;
    struct permit *permit;
    struct buffer name;
    int64_t replica;
    bool counted_alone;
    struct settling *settling;
    struct deferred review;
    struct timer timer;
    mono_ms timer_at;
    mono_ms glanced_at;
    struct multimap_entry by_name;
};

/* `name` is an environment's or a connection's, by the permit's kind; or a tenant's, as "shop@acme". */
void allowance_open(struct allowance *allowance, struct permit *permit, struct slice name,
                    const struct allowance_events *events);
/* Gives back what is not used. */
void allowance_close(struct allowance *allowance);
/* Call it when the usage has changed. */
void allowance_review(struct allowance *allowance);

/* How many windows and paces are under local limits, because the database is away or slow. */
int64_t allowances_alone(void);
/* Since when any has been; 0 if none is. */
mono_ms allowances_alone_since(void);

/* For share.c. An empty name is every allowance. */
void allowances_hear(struct slice name, void (*hear)(struct permit *permit));
void allowances_show(const struct overview_row *rows);
