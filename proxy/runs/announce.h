/* Tells those who wait for a run, and the other replicas, of what this process has committed. */
#pragma once

#include "proxy/store/runs/run.h"

#define NOTICE_DUE "due"         /* a time and a lane */
#define NOTICE_ENDED "ended"     /* a run's id */
#define NOTICE_PUT_OFF "put_off" /* likewise */
#define NOTICE_CHANGED "changed" /* claims may have ended, and any lane may have new runs */

/* For a shared store. */
void announce_start(void);
void announce_stop(void);

/* The backlog of `lane` has gained a run. */
void announce_queued(struct slice lane);
void announce_ended(struct slice id);
/* A run that a caller waits for has gone back to wait, perhaps for longer than that caller will. */
void announce_put_off(struct slice id);
/* Claims may have ended, and any lane may have new runs. */
void announce_change(const char *why);
