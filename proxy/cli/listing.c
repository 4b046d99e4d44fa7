#include "proxy/cli/listing.h"

#include <stdlib.h>

#include "proxy/cli/output.h"

enum {
    USUAL_ITEMS = 50,
    PAGE_ITEMS = 500
};

struct position {
    int64_t left;
    const char *after; /* NULL at the start, and when there are no more */
};

static bool list_page(struct listing *listing, struct position *position)
{
    struct client *client = &listing->command.client;
    SCOPED(buffer_release) struct buffer target = {0};
    buffer_append(&target, buffer_slice(&listing->command.target));
    query_add(&target, "limit",
              arena_number(&client->arena, (uint64_t)LESSER(position->left, PAGE_ITEMS)).data);
    query_add(&target, "after", position->after);
    SCOPED(json_release)
    cJSON *page =
        client_fetch(client, &(struct client_request){.target = buffer_slice(&target)}, listing->member);

    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, member_at(page, listing->member)) {
        if (listing->command.json)
            print_json(item);
        else
            listing->add_row(&listing->table, item);
        position->left--;
    }
    position->after = member_at(page, "next") ? spell_member(&client->arena, page, "next") : NULL;
    return page != NULL;
}

int listing_print(struct listing *listing, const char *command)
{
    struct position position = {listing->all ? INT64_MAX : USUAL_ITEMS};
    if (!listing->all && listing->limit &&
        (!slice_to_number(slice_of(listing->limit), &position.left) || position.left < 1))
        return usage_error(command, "--limit must be a whole number, at least 1");
    do {
        if (!list_page(listing, &position))
            return EXIT_FAILURE;
    } while (position.after && position.left > 0);

    if (table_has_rows(&listing->table))
        table_print(&listing->table);
    else if (!listing->command.json)
        say("No %s.", listing->member);
    if (position.after)
        complain("there are more; --all lists them all");
    return EXIT_SUCCESS;
}

void listing_release(struct listing *listing)
{
    table_release(&listing->table);
    invocation_end(&listing->command);
}
