/* The row that holds the end of one chain. For the store's thread.
 *
 * Format 1 kept tokens unencrypted in `tokens`, a row for each connection. Only a configuration that names
 * one has the key to encrypt it, so those rows stay until then. A replica of that release that was cut off in
 * the middle of a refresh may also still write one there. */
#pragma once

#include "policy/runs/times.h"
#include "proxy/store/tokens/chain_id.h"

struct token_row {
    struct chain_id id;
    int64_t ticket; /* tells this turn from the process's others */

    bool taken;        /* the rest has been read, and in a shared store the row is ours until it is written */
    bool broken;       /* its token does not open */
    bool has_old_rows; /* of format 1 */
    int64_t version;   /* counts its writes */
    store_ms as_new_as; /* a row of format 1 that was used at this time or later stands in for it */
    struct buffer refresh_token;
    struct buffer sealed_access_token;
    store_ms access_expires_at;
};

/* Reading it is two statements, each with a function that takes its rows. In a shared store the first is a
 * write, and takes nothing while a replica that has a lease holds the row. */
void token_row_ask(struct database *database, const struct token_row *row);
void token_row_take(struct database *database, struct token_row *row);
void token_row_ask_old(struct database *database, const struct token_row *row);
void token_row_take_old(struct database *database, struct token_row *row);
/* Both give it back. An empty refresh token leaves the stored one. */
void token_row_write(struct database *database, const struct token_row *row);
void token_row_give_back(struct database *database, const struct token_row *row);
/* Encrypts the newest of the chain's tokens of format 1 into its row, and erases them all. */
void token_row_adopt(struct database *database, const struct chain_id *id);

void token_row_forget_tokens(struct token_row *row);
