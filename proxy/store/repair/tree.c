#include "proxy/store/repair/tree.h"

enum {
    INNER_INDEX = 2,
    INNER_TABLE = 5,
    LEAF_INDEX = 10,
    LEAF_TABLE = 13,
    CELL_COUNT_AT = 3,
    LAST_CHILD_AT = 8,
    POINTER_BYTES = 4,
    /* The kinds of values. */
    KIND_NULL = 0,
    KIND_LAST_INTEGER = 6,
    KIND_ZERO = 8,
    KIND_ONE = 9,
    KIND_FIRST_BYTES = 12,
};

/* Bytes that are being read. Reading past their end gives zeros, and is remembered. */
struct reader {
    struct slice rest;
    bool overran;
};

static struct slice take_bytes(struct reader *reader, uint64_t count)
{
    reader->overran |= count > reader->rest.length;
    struct slice taken = slice_take(reader->rest, count);
    reader->rest = slice_skip(reader->rest, count);
    return taken;
}

static uint64_t take_unsigned(struct reader *reader, size_t count)
{
    struct slice bytes = take_bytes(reader, count);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static uint64_t take_varint(struct reader *reader)
{
    uint64_t number = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t byte = take_unsigned(reader, 1);
        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return number;
    }
    return number << 8 | take_unsigned(reader, 1);
}

/* ---- Pages ---- */

static struct reader reader_at(const struct node *node, size_t offset)
{
    return (struct reader){
        slice_skip((struct slice){(const char *)node->page, node->view->image->usable_bytes}, offset)};
}

static uint64_t number_at(const struct node *node, size_t offset, size_t count)
{
    struct reader reader = reader_at(node, offset);
    return take_unsigned(&reader, count);
}

bool tree_read(struct node *node, const struct view *view, uint32_t number)
{
    node->view = view;
    node->number = number;
    node->header_at = number == 1 ? FILE_HEADER_BYTES : 0;
    if (!view_read(view, number, node->page))
        return false;
    uint8_t kind = node->page[node->header_at];
    node->is_leaf = kind == LEAF_INDEX || kind == LEAF_TABLE;
    node->is_table = kind == INNER_TABLE || kind == LEAF_TABLE;
    node->cell_count = number_at(node, node->header_at + CELL_COUNT_AT, 2);
    return (node->is_leaf || node->is_table || kind == INNER_INDEX) &&
           node->cell_count < view->image->usable_bytes / 2;
}

static struct reader cell_at(const struct node *node, size_t index)
{
    size_t offsets_at = node->header_at + LAST_CHILD_AT + (node->is_leaf ? 0 : POINTER_BYTES);
    return reader_at(node, number_at(node, offsets_at + 2 * index, 2));
}

uint32_t tree_child(const struct node *node, size_t index)
{
    struct reader reader =
        index < node->cell_count ? cell_at(node, index) : reader_at(node, node->header_at + LAST_CHILD_AT);
    return (uint32_t)take_unsigned(&reader, POINTER_BYTES);
}

/* ---- Records ---- */

/* How much of a record of `length` is in its cell. The rest is in a chain of pages. */
static uint64_t bytes_in_cell(const struct node *node, uint64_t length)
{
    uint64_t usable = node->view->image->usable_bytes;
    uint64_t most = node->is_table ? usable - 35 : (usable - 12) * 64 / 255 - 23;
    uint64_t least = (usable - 12) * 32 / 255 - 23;
    if (length <= most)
        return length;
    uint64_t filling = least + (length - least) % (usable - POINTER_BYTES);
    return filling <= most ? filling : least;
}

static bool read_chain(const struct node *node, uint32_t next, uint64_t length, struct buffer *bytes)
{
    const struct view *view = node->view;
    size_t each = view->image->usable_bytes - POINTER_BYTES;
    if ((length - bytes->length) / each > view->page_count)
        return false;
    uint8_t page[UNGUARDED_PAGE_BYTES];
    for (; bytes->length < length; next = big_endian_at(page)) {
        if (!view_read(view, next, page) || !view_pages_agree(view, node->number, next))
            return false;
        buffer_append(
            bytes, (struct slice){(const char *)page + POINTER_BYTES, LESSER(each, length - bytes->length)});
    }
    return next == 0;
}

/* No table of ours has a number with a fraction. */
static struct sql_value take_value(struct reader *reader, uint64_t kind)
{
    static const size_t integer_bytes[] = {0, 1, 2, 3, 4, 6, 8};
    if (kind >= KIND_FIRST_BYTES)
        return (kind % 2 ? sql_text : sql_bytes)(take_bytes(reader, (kind - KIND_FIRST_BYTES) / 2));
    if (kind == KIND_ZERO || kind == KIND_ONE)
        return sql_integer(kind == KIND_ONE);
    reader->overran |= kind > KIND_LAST_INTEGER;
    if (kind == KIND_NULL || kind > KIND_LAST_INTEGER)
        return (struct sql_value){.type = SQL_NULL};
    uint64_t sign = UINT64_C(1) << (8 * integer_bytes[kind] - 1);
    return sql_integer((int64_t)((take_unsigned(reader, integer_bytes[kind]) ^ sign) - sign));
}

static bool take_values(struct record *record)
{
    struct reader values = {buffer_slice(&record->bytes)};
    struct reader kinds = values;
    kinds = (struct reader){take_bytes(&values, take_varint(&kinds))};
    take_varint(&kinds); /* the header's length, which counts itself */
    for (record->count = 0; kinds.rest.length && record->count < MOST_COLUMNS; record->count++)
        record->values[record->count] = take_value(&values, take_varint(&kinds));
    return record->count && !kinds.overran && !values.overran && !kinds.rest.length && !values.rest.length;
}

bool tree_record(const struct node *node, size_t index, struct record *record)
{
    struct reader cell = cell_at(node, index);
    take_bytes(&cell, node->is_leaf ? 0 : POINTER_BYTES);
    uint64_t length = take_varint(&cell);
    record->row_id = node->is_table ? (int64_t)take_varint(&cell) : 0;
    buffer_truncate(&record->bytes, 0);
    buffer_append(&record->bytes, take_bytes(&cell, bytes_in_cell(node, length)));
    if (record->bytes.length < length &&
        !read_chain(node, (uint32_t)take_unsigned(&cell, POINTER_BYTES), length, &record->bytes))
        return false;
    return !cell.overran && take_values(record);
}

void record_release(struct record *record)
{
    buffer_release(&record->bytes);
}
