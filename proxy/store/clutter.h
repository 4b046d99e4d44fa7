/* While any transaction stays open in its database, PostgreSQL keeps every old version of a row, and a scan
 * from the start of an index steps over them all. What every run needs avoids such scans. The few that remain
 * are spaced out by how long one takes, so that they keep to a small share of the database's time. */
#pragma once

#include "policy/value/basics.h"

/* For the store's thread: a scan of all claims, old and new, took this long on the server. */
void clutter_note(span_ms scan_ms);
/* For any thread: how long to leave between two scans that may take one part in `parts` of the time. It is 0
 * in a database that is tidy. */
span_ms clutter_gap(int parts);
