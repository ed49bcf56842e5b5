/* Avro's binary encoding and its container files, as far as deltad writes them: the caller follows
 * the schema, and a file has at most one block. The reader is only for files that this wrote. */
#pragma once

#include "lib/json.h"
#include "lib/span.h"

/* Also an int, a union's branch, and the count of an array's block. */
void avro_put_long(struct buf *out, int64_t value);
/* Also a string. */
void avro_put_bytes(struct buf *out, const void *data, size_t length);
void avro_put_text(struct buf *out, const char *text);

/* After a read past the end or of a bad number it has `failed`, and gives only 0 and NULL. */
struct avro_cursor {
    const char *at, *end;
    bool failed;
};

struct avro_cursor avro_cursor_of(const void *data, size_t length);
int64_t avro_get_long(struct avro_cursor *cursor);
const char *avro_get_fixed(struct avro_cursor *cursor, size_t length);
const char *avro_get_bytes(struct avro_cursor *cursor, size_t *ret_length);
struct span avro_get_span(struct avro_cursor *cursor);

/* `{0}` is an empty one. */
struct avro_file {
    json_t *header; /* an object of strings, with `avro.schema` */
    struct buf records;
    int64_t count; /* of the records */
};

void avro_file_done(struct avro_file *file);
void avro_file_write(const struct avro_file *file, bool deflated, struct buf *out);
/* False if it is damaged, or its records inflate to more than `bytes_max`. Either way, call
 * avro_file_done(). */
bool avro_file_read(const struct buf *bytes, size_t bytes_max, struct avro_file *file);
