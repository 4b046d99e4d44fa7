/* A run that fails outside any call: it expired, or an ask of it was cut. */
#pragma once

#include "proxy/store/runs/run.h"

/* Tells the observer of the run's fault and its history. */
void failure_report(const struct stored_run *run);
/* The same for one that was cancelled, since its caller had gone, when the API may have acted. */
void failure_report_given_up(const struct stored_run *run);
