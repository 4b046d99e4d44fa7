/* Opens a store with the engine that its location calls for. */
#pragma once

#include "proxy/store/engine/engine.h"

/* Blocks. The result may have failed. It is NULL, with a phrase in `cause`, for one kind of STORE_REFUSED. */
struct database *database_connect(struct secret location, struct buffer *cause);
/* Begins a transaction that brings the schema up to date, unless the database has failed. */
void database_prepare(struct database *database);
/* Appends the sentence that gives `cause` as why a store cannot be used. */
void database_explain(struct secret location, const char *cause, struct buffer *error);

/* Does all three, for a command. The result is in a transaction that has brought its schema up to date. It is
 * NULL, with a sentence in `error`, if the store cannot be used. */
struct database *database_open(struct secret location, struct buffer *error);
/* The same for a command that should neither make a store nor migrate one. */
struct database *database_open_as_it_is(struct secret location, struct buffer *error);
/* Opening a folder would make a store in it. False, with a sentence in `error`, if it has none. */
MUST_USE bool folder_holds_store(const char *folder, struct buffer *error);
/* Passes on a database that has not failed. One that has is closed, and explained in `error` likewise. */
struct database *database_unless_failed(struct database *database, struct secret location,
                                        struct buffer *error);
