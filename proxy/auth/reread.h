/* Reads the files of credentials again, off the loop. */
#pragma once

#include "policy/settings/settings.h"

/* Whether a fixed credential comes from a file. */
bool reread_applies(const struct auth_settings *auth);

/* Copies `auth`. `done` always fires, on a later turn, with the settings as the files have them now, valid
 * during the call. A file that cannot be read leaves its value as it was. */
void reread_start(const struct auth_settings *auth,
                  void (*done)(void *owner, const struct auth_settings *auth), void *owner);
