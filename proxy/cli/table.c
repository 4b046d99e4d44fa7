#include "proxy/cli/table.h"

#include <stdio.h>
#include <unistd.h>

#include "proxy/io/terminal.h"

enum {
    GAP = 2,
    WIDEST_COLUMN = 48 /* a longer cell pushes its own row's aside, not every row's */
};

struct row {
    struct row *next;
    size_t count;
    struct cell cells[TABLE_MOST_COLUMNS];
};

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void table_add(struct table *table, const struct cell *cells, size_t count)
{
    assert(count <= TABLE_MOST_COLUMNS);
    struct row *row = ARENA_NEW(&table->arena, struct row, 1);
    row->count = count;
    for (size_t i = 0; i < count; i++) {
        SCOPED(buffer_release) struct buffer harmless = {0};
        terminal_append(&harmless, slice_of(cells[i].text));
        row->cells[i].text = arena_copy(&table->arena, buffer_slice(&harmless)).data;
        row->cells[i].style = table->first ? cells[i].style : STYLE_BOLD;
        size_t width = count_characters(row->cells[i].text);
        table->widths[i] = GREATER(table->widths[i], LESSER(width, WIDEST_COLUMN));
    }
    *(table->last ? &table->last->next : &table->first) = row;
    table->last = row;
}

bool table_has_rows(const struct table *table)
{
    return table->first != table->last;
}

static void print_row(const struct table *table, const struct row *row, bool colour)
{
    for (size_t i = 0; i < row->count; i++) {
        const struct cell *cell = &row->cells[i];
        bool styled = colour && cell->style;
        size_t width = count_characters(cell->text);
        size_t padding = i + 1 < row->count ? GREATER(table->widths[i], width) - width + GAP : 0;
        printf("%s%s%s%*s", styled ? cell->style : "", cell->text, styled ? STYLE_PLAIN : "", (int)padding,
               "");
    }
    putchar('\n');
}

void table_print(const struct table *table)
{
    bool colour = terminal_has_colour(STDOUT_FILENO);
    for (const struct row *row = table->first; row; row = row->next)
        print_row(table, row, colour);
}

void table_release(struct table *table)
{
    arena_release(&table->arena);
    *table = (struct table){0};
}

const char *style_of_state(const char *state)
{
    static const struct cell states[] = {
        {"healthy", STYLE_GREEN},    {"failing", STYLE_YELLOW}, {"paused", STYLE_YELLOW},
        {"down", STYLE_RED},         {"idle", STYLE_FAINT},     {"done", STYLE_GREEN},
        {"parked", STYLE_YELLOW},    {"failed", STYLE_RED},     {"cancelled", STYLE_FAINT},
        {"silent", STYLE_YELLOW},    {"active", STYLE_GREEN},   {"suspended", STYLE_RED},
        {"throttled", STYLE_YELLOW}, {"ok", STYLE_GREEN},       {"warning", STYLE_YELLOW},
        {"critical", STYLE_RED},
    };
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (strcmp(state, states[i].text) == 0)
            return states[i].style;
    return NULL;
}
