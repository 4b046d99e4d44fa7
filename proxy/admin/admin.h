/* The admin listener: probes, metrics and the status page. It is read-only and shows no payloads. */
#pragma once

#include "policy/routing/outline.h"
#include "policy/settings/settings.h"

/* Returns false, with a sentence in `error`, if an address cannot be had. With no address it does nothing. */
MUST_USE bool admin_open(const struct listen_addresses *addresses, struct buffer *error);
/* What /readyz says. False at first. */
void admin_set_ready(bool ready);
void admin_close(void);

/* Without the files that the status page loads. */
void admin_outline(route_visitor *visit, void *owner);
