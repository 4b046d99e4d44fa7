#include "policy/paging/pager.h"

#include <inttypes.h>

#include "policy/json/pointer.h"
#include "policy/json/quoted.h"
#include "policy/paging/bookmark.h"
#include "policy/routing/link.h"
#include "policy/routing/query.h"
#include "policy/value/json.h"
#include "policy/value/spelling.h"

/* A position's cursor is a bookmark under `link` and `url`, JSON text under `cursor`, and otherwise empty. */

#define NO_PROBLEM ((struct slice){0})
#define STARTED_OVER                                                                                      \
    SLICE("has the rows of an earlier page again, so the API has started over: set \"more\" if it marks " \
          "its last page")

enum {
    MOST_REDIRECTS = 5
};

static bool follows_urls(const struct paging_settings *paging)
{
    return paging->type == PAGING_LINK || paging->type == PAGING_URL;
}

static bool counts(const struct paging_settings *paging)
{
    return paging->type == PAGING_OFFSET || paging->type == PAGING_PAGE;
}

/* A string's text, or the source of any other value. */
static struct slice as_text(struct slice value, struct arena *arena)
{
    if (!slice_starts_with(value, SLICE("\"")))
        return value;
    SCOPED(buffer_release) struct buffer text = {0};
    quoted_decode(&text, value);
    return arena_copy(arena, buffer_slice(&text));
}

/* The JSON text that goes in `param` or at `bodyParam`; empty if nothing does. */
static struct slice parameter_at(const struct paging_settings *paging, const struct walk_position *position,
                                 struct arena *arena)
{
    if (!counts(paging))
        return position->cursor;
    int64_t passed = paging->type == PAGING_OFFSET ? position->items : position->pages;
    return arena_format(arena, "%" PRId64, paging->start + passed);
}

/* ---- What to ask for ---- */

struct slice pager_check(const struct route *route, const struct walk_position *position, struct arena *arena)
{
    const struct paging_settings *paging = &route->function->paginate;
    bool fits = is_bookmark(position->cursor) == follows_urls(paging) &&
                (position->cursor.length == 0) == counts(paging);
    if (paging->type == PAGING_NONE || (position->pages && !fits))
        return SLICE("cannot be asked for: the type of \"paginate\" has changed since the walk began");
    if (position->pages && position->tenant_url != walk_tenant_url(route->connection))
        return SLICE("cannot be asked for: the tenant's URL has changed since the walk began");
    if (position->pages >= paging->max_pages)
        return arena_format(arena, "is past maxPages (%" PRId64 ")", paging->max_pages);
    return NO_PROBLEM;
}

struct slice pager_api_target(const struct route *route, const struct walk_position *position,
                              struct arena *arena)
{
    const struct paging_settings *paging = &route->function->paginate;
    if (is_bookmark(position->cursor))
        return bookmark_api_target(route, position->cursor, arena);
    struct slice target = route_api_target(route, arena);
    struct slice value = parameter_at(paging, position, arena);
    if (value.length == 0 || paging->param.length == 0)
        return target;
    struct header parameter = {paging->param, as_text(value, arena)};
    return target_with(target, &(struct headers){.items = &parameter, .count = 1}, arena);
}

struct headers pager_headers(const struct paging_settings *paging, const struct headers *walk,
                             struct slice key, bool callers_body, struct arena *arena)
{
    bool own_body = paging->body_param.data && !callers_body;
    struct headers headers = {0};
    HEADERS_FOREACH (header, walk) {
        if (slice_equals_caseless(header->name, SLICE("Accept-Encoding")) ||
            (own_body && slice_starts_with_caseless(header->name, SLICE("Content-"))))
            continue;
        /* Whatever `idempotencyHeader` is, an API that saw the walk's key again could replay the first page.
         */
        bool is_key = slice_equals_caseless(header->name, SLICE("Idempotency-Key"));
        headers_add(&headers, arena, header->name, is_key ? key : header->value);
    }
    headers_add(&headers, arena, SLICE("Accept-Encoding"), SLICE("gzip"));
    if (paging->body_param.data && !headers_find(&headers, SLICE("Content-Type")))
        headers_add(&headers, arena, SLICE("Content-Type"), SLICE("application/json"));
    return headers;
}

struct slice pager_fill_body(const struct paging_settings *paging, const struct walk_position *position,
                             struct buffer *body, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer minified = {0};
    buffer_append(&minified, body->length ? buffer_slice(body) : SLICE("{}"));
    struct document document;
    struct scan_error error;
    if (!scan_minify(&minified, &document, &error))
        return arena_format(arena, "needs a JSON request body for \"bodyParam\", but %s, at byte %zu",
                            error.problem, error.offset);

    /* The first page of a cursor only tries it out, so that a body that cannot work sends nothing. */
    struct slice value = parameter_at(paging, position, arena);
    SCOPED(buffer_release) struct buffer filled = {0};
    if (!document_set(&document, paging->body_param, value, &filled))
        return arena_format(arena, "needs a request body with a place for a value at \"%s\"",
                            paging->body_param.data);
    if (value.length || body->length == 0) {
        buffer_truncate(body, 0);
        buffer_append(body, value.length ? buffer_slice(&filled) : document.text);
    }
    return NO_PROBLEM;
}

/* ---- Where a page leads ---- */

/* The first page has a URL too, and may have a cursor from the caller. */
static int64_t digest_at(const struct route *route, const struct walk_position *position,
                         struct slice api_target, struct arena *arena)
{
    const struct paging_settings *paging = &route->function->paginate;
    struct slice text = as_text(position->cursor, arena);
    if (position->pages == 0 && follows_urls(paging))
        text = bookmark_make(route, api_target, arena);
    else if (position->pages == 0 && paging->type == PAGING_CURSOR && paging->param.length)
        query_get(target_query(api_target), paging->param, &text, arena);
    return walk_digest(text);
}

/* APIs write spaces and other letters into URLs, and count on the client to encode them as a browser does. */
static struct slice as_reference(struct slice text, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer reference = {0};
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte <= ' ' || byte >= 0x7F)
            buffer_format(&reference, "%%%02X", byte);
        else
            buffer_append(&reference, (struct slice){text.data + i, 1});
    }
    return arena_copy(arena, buffer_slice(&reference));
}

/* An API behind a proxy that ends TLS often names itself as the proxy reaches it. Another port than these may
 * be another service. */
static bool has_lost_tls(const struct url *url, const struct url *base)
{
    return base->secure && !url->secure && slice_equals(url->host, base->host) &&
           (url->port == 80 || url->port == base->port);
}

/* `what` is how a problem names the reference. */
static struct slice resolve(const struct route *route, struct slice api_target, struct slice reference,
                            const char *what, struct slice *bookmark, struct arena *arena)
{
    const struct url *base = &route->connection->base_url;
    struct url url;
    const char *error =
        route_resolve(route, api_target, as_reference(slice_trim(reference), arena), &url, arena);
    if (error)
        return arena_format(arena, "%s that cannot be used: %s", what, error);
    if (!url_same_origin(&url, base) && !has_lost_tls(&url, base))
        return arena_format(arena, "%s on another origin, http%s://%.200s, which gets no call", what,
                            url.secure ? "s" : "", url.authority.data);
    *bookmark = bookmark_make(route, url_target(&url, arena), arena);
    return NO_PROBLEM;
}

struct slice pager_redirect(const struct route *route, struct slice location, int earlier,
                            struct slice *api_target, struct arena *arena)
{
    if (location.length == 0)
        return SLICE("is redirected, but has no Location header that can be read");
    if (earlier >= MOST_REDIRECTS)
        return arena_format(arena, "is redirected more than %d times", MOST_REDIRECTS);
    struct slice bookmark = {0};
    struct slice problem = resolve(route, *api_target, location, "is redirected to a URL", &bookmark, arena);
    if (problem.length == 0)
        *api_target = bookmark_api_target(route, bookmark, arena);
    return problem;
}

/* A page that is being judged. */
struct reading {
    const struct route *route;
    const struct paging_settings *paging;
    const struct walk_position *position;
    const struct page_head *head;
    const struct contents *contents;
    struct arena *arena;
};

static struct slice next_url(const struct reading *page, struct slice reference, struct slice *cursor)
{
    return resolve(page->route, page->head->api_target, reference, "names a next URL", cursor, page->arena);
}

static struct slice next_in_link(const struct reading *page, struct slice *cursor)
{
    struct link link;
    if (!link_find(&page->head->headers, SLICE("next"), &link))
        return link_garbles(&page->head->headers, SLICE("next"))
                   ? SLICE("has a Link header that mentions \"next\" but is not of the form <URL>; "
                           "rel=\"next\"")
                   : NO_PROBLEM;
    /* Sentry always names a next page, for those who poll, and says here whether it has anything yet. */
    if (slice_equals(link_parameter(&link, SLICE("results")), SLICE("false")))
        return NO_PROBLEM;
    return next_url(page, link.reference, cursor);
}

static struct slice next_in_header(struct slice value, struct slice *cursor, struct arena *arena)
{
    if (value.length == 0)
        return NO_PROBLEM;
    SCOPED(buffer_release) struct buffer quoted = {0};
    quoted_encode(&quoted, value);
    struct document document;
    struct scan_error error;
    if (!scan_minify(&quoted, &document, &error))
        return SLICE("has a cursor that is not UTF-8");
    *cursor = arena_copy(arena, document.text);
    return NO_PROBLEM;
}

/* Sets `cursor` if the page names a next one. */
static struct slice next_cursor(const struct reading *page, struct slice *cursor)
{
    const struct paging_settings *paging = page->paging;
    struct slice next = page->contents->next;
    struct slice field = paging->type == PAGING_LINK ? SLICE("Link") : paging->header;
    if (field.length && headers_find(&page->head->dropped, field))
        return arena_format(page->arena, "has an irregular %s header, so its next page is not known",
                            field.data);
    if (paging->type == PAGING_LINK)
        return next_in_link(page, cursor);
    if (paging->header.length)
        return next_in_header(slice_trim(headers_get(&page->head->headers, paging->header)), cursor,
                              page->arena);
    if (value_is_empty(next))
        return NO_PROBLEM;
    if (paging->type == PAGING_CURSOR) {
        *cursor = next;
        return NO_PROBLEM;
    }
    if (!slice_starts_with(next, SLICE("\"")))
        return arena_format(page->arena, "has something other than a URL at \"%s\"", paging->next.data);
    return next_url(page, as_text(next, page->arena), cursor);
}

struct slice pager_circle(const struct paging_settings *paging)
{
    return counts(paging) ? STARTED_OVER
                          : SLICE("names a next page that the walk has read already, so it would never end");
}

static bool leads_to_itself(const struct reading *page, const struct walk_step *step)
{
    if (step->next_digest == 0 || step->next_digest == step->digest)
        return step->next_digest != 0;
    /* After a redirect a page has two URLs. */
    return follows_urls(page->paging) &&
           slice_equals(step->next.cursor, bookmark_make(page->route, page->head->api_target, page->arena));
}

/* Sets `last`, and the next cursor with its digest. */
static struct slice find_next_page(const struct reading *page, struct walk_step *step)
{
    if (counts(page->paging)) /* a number never comes twice, so only rows can show a circle */
        step->digest = step->next_digest = page->contents->rows.digest;
    if (page->contents->more == MORE_FALSE || counts(page->paging)) {
        step->last = page->contents->more == MORE_FALSE || step->count == 0;
        return NO_PROBLEM;
    }
    if (page->paging->last_item.data && step->count && !(step->next.notes & FOUND_NEXT))
        return arena_format(page->arena, "has nothing at \"%s\" in its last row: check \"lastItem\"",
                            page->paging->last_item.data);
    struct slice problem = next_cursor(page, &step->next.cursor);
    if (problem.length)
        return problem;
    step->next_digest = walk_digest(as_text(step->next.cursor, page->arena));
    if (leads_to_itself(page, step)) {
        if (step->count)
            return pager_circle(page->paging);
        step->next.cursor = (struct slice){0};
        step->next_digest = 0;
    }
    step->last = step->next.cursor.length == 0;
    return NO_PROBLEM;
}

/* ---- Whether a page can be believed ---- */

/* The call has let this status through, so `expect` lists it. */
static bool is_past_the_end(const struct reading *page)
{
    return (page->head->status == 404 || page->head->status == 416) && counts(page->paging) &&
           page->position->pages > 0;
}

static struct slice name_alike(const struct headers *headers, struct slice name)
{
    HEADERS_FOREACH (header, headers)
        if (names_are_alike(header->name, name))
            return header->name;
    return (struct slice){0};
}

/* `found` has the notes of this page and all before it. */
static struct slice check_spelling(const struct reading *page, unsigned found)
{
    const struct paging_settings *paging = page->paging;
    const struct contents *contents = page->contents;
    struct slice header = paging->header;
    const struct {
        enum walk_note found;
        struct slice configured;
        struct slice meant;
    } names[] = {
        {FOUND_ITEMS, paging->items, contents->meant_items},
        {FOUND_NEXT, paging->next.data ? paging->next : paging->last_item, contents->meant_next},
        {FOUND_NEXT, header, header.length ? name_alike(&page->head->headers, header) : header},
        {FOUND_MORE, paging->more, contents->meant_more},
        {FOUND_ERRORS, paging->errors, contents->meant_errors},
        {FOUND_KEEP, paging->keep, contents->meant_keep},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!(found & names[i].found) && names[i].meant.length)
            return arena_format(page->arena, "has nothing at \"%s\" (did you mean \"%.*s\"?)",
                                names[i].configured.data, SLICE_ARGS(names[i].meant));
    return NO_PROBLEM;
}

/* Only a success can say that it has no rows in another way than by an empty array. A 202 says "not yet". */
static struct slice check_items(const struct reading *page)
{
    const struct paging_settings *paging = page->paging;
    enum shape shape = page->contents->shape;
    if (page->head->status == 202 && page->contents->rows.count == 0)
        return SLICE("is a 202 with no rows, so it is not ready: use \"treat\" to wait for it as for a 429");
    bool success = status_is_success(page->head->status);
    bool omitted = shape == SHAPE_MISSING || shape == SHAPE_NO_BODY;
    if (shape == SHAPE_ARRAY || page->head->status == 204 ||
        (success && (shape == SHAPE_EMPTY || (omitted && paging->omits_empty))))
        return NO_PROBLEM;
    const char *advice =
        success && omitted ? ": set \"omitsEmpty\" if that is how the API says that a page has no rows" : "";
    if (shape == SHAPE_NO_BODY)
        return arena_format(page->arena, "is not JSON: its body is empty%s", advice);
    if (paging->items.length == 0)
        return SLICE("is not an array: set \"items\" to the pointer of the one in it");
    return arena_format(page->arena, "has no array at \"%s\"%s", paging->items.data, advice);
}

static bool repeats_rows(const struct reading *page, int64_t earlier_digest)
{
    return page->contents->rows.count && page->contents->rows.digest == earlier_digest;
}

/* Some APIs answer with their last page for any page past it. That can be told from one that is stuck only if
 * the page was a short one. */
static struct slice check_repeat(const struct reading *page)
{
    const struct paging_settings *paging = page->paging;
    if (page->position->notes & ROWS_DWINDLED)
        return NO_PROBLEM;
    if (follows_urls(paging))
        return SLICE("has the rows of the page before it again: set \"more\" if the API marks its last page");
    return arena_format(page->arena,
                        "has the rows of the page before it again: check that the API heeds \"%s\", and set "
                        "\"more\" if it marks its last page",
                        paging->param.length ? "param" : "bodyParam");
}

static struct slice check_end(const struct reading *page, unsigned notes)
{
    if (notes & SAID_MORE && page->paging->more.data)
        return arena_format(page->arena,
                            page->contents->more == MORE_TRUE
                                ? "says at \"%s\" that there is more, but leads to no next page"
                                : "has no rows, though the page before it said at \"%s\" that there is more",
                            page->paging->more.data);
    if (notes & SAID_HAS_MORE)
        return SLICE("leads to no next page, though the API's \"has_more\" is true or its \"isLast\" false: "
                     "check where \"paginate\" "
                     "looks for the next one");
    return NO_PROBLEM;
}

/* ---- The next position ---- */

static unsigned notes_after(const struct reading *page)
{
    const struct contents *contents = page->contents;
    const struct walk_position *position = page->position;
    unsigned notes = position->notes | contents->found;
    if (page->paging->header.length && headers_find(&page->head->headers, page->paging->header))
        notes |= FOUND_NEXT;
    /* What is not a whole page takes back an earlier "there is more" only by saying so. */
    if (contents->shape == SHAPE_ARRAY || contents->more != MORE_UNSAID)
        notes &= ~(unsigned)SAID_MORE;
    if (contents->shape != SHAPE_NO_BODY)
        notes &= ~(unsigned)SAID_HAS_MORE;
    notes |= (contents->more == MORE_TRUE ? SAID_MORE : 0) | (contents->has_more ? SAID_HAS_MORE : 0);
    if (contents->rows.count)
        notes = contents->rows.count < position->latest.count ? notes | ROWS_DWINDLED
                                                              : notes & ~(unsigned)ROWS_DWINDLED;
    return notes;
}

/* A link may echo the configured `query`, which can hold a key. */
static struct slice hide_query_in(const struct reading *page, struct slice string)
{
    struct slice text = as_text(string, page->arena);
    struct slice without = route_hide_query(page->route, text, page->arena);
    return slice_equals(without, text) ? string : json_quote(without, page->arena);
}

static struct slice kept_after(const struct reading *page)
{
    struct slice rest = page->contents->kept;
    if (rest.length == 0)
        return page->position->kept;
    SCOPED(buffer_release) struct buffer kept = {0};
    for (size_t start; (start = slice_find(rest, '"')) < rest.length;) {
        buffer_append(&kept, slice_take(rest, start));
        rest = slice_skip(rest, start);
        struct slice string =
            slice_take(rest, (size_t)(quoted_end(rest.data, rest.data + rest.length) - rest.data));
        buffer_append(&kept, hide_query_in(page, string));
        rest = slice_skip(rest, string.length);
    }
    buffer_append(&kept, rest);
    return arena_copy(page->arena, buffer_slice(&kept));
}

static struct slice judge(const struct reading *page, struct walk_step *step)
{
    struct slice problem = page->contents->problem;
    if (problem.length == 0)
        problem = check_spelling(page, step->next.notes);
    if (problem.length == 0)
        problem = check_items(page);
    if (problem.length)
        return problem;
    if (repeats_rows(page, page->position->latest.digest))
        return check_repeat(page);
    if (repeats_rows(page, page->position->first_rows))
        return STARTED_OVER;
    step->count = page->contents->rows.count;
    return find_next_page(page, step);
}

struct walk_step pager_step(const struct route *route, const struct walk_position *position,
                            const struct page_head *head, const struct contents *contents,
                            struct arena *arena)
{
    static const struct contents no_page = {.shape = SHAPE_NO_BODY};
    struct reading page = {route, &route->function->paginate, position, head, contents, arena};
    bool past_the_end = is_past_the_end(&page);
    if (past_the_end) /* its body is an error's, and no page */
        page.contents = &no_page;
    struct walk_step step = {
        .last = true,
        .next = {.pages = position->pages + 1,
                 .tenant_url = walk_tenant_url(route->connection),
                 .kept = kept_after(&page),
                 .latest = page.contents->rows.count ? page.contents->rows : position->latest,
                 .first_rows = position->first_rows ? position->first_rows : page.contents->rows.digest,
                 .notes = notes_after(&page)},
        .digest = digest_at(route, position, head->api_target, arena),
    };
    if (!past_the_end)
        step.problem = judge(&page, &step);
    if (step.problem.length == 0 && step.last)
        step.problem = check_end(&page, step.next.notes);
    step.next.items = position->items + step.count;
    return step;
}
