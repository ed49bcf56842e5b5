/* Reads Parquet files, column by column, as physical values with their levels (see schema.h).
 *
 * An open file never changes, so threads may share it; a reader belongs to one thread at a time.
 * Whatever is wrong with a file fails with ERR_UNREADABLE_PARQUET and a message that names the file
 * and the cause. An error of the source keeps its kind. */
#pragma once

#include "lib/parquet/schema.h"
#include "lib/source.h"

#define PARQUET_ERROR_KINDS(X) X(UNREADABLE_PARQUET, 422)

PARQUET_ERROR_KINDS(ERROR_KIND_DECLARE)

#define PARQUET_FOOTER_BYTES_MAX (128 * MIB)
#define PARQUET_SCHEMA_DEPTH_MAX 200
#define PARQUET_SCHEMA_NODES_MAX 500000
#define PARQUET_CHUNKS_MAX 4000000 /* row groups times columns */
#define PARQUET_PROPERTIES_MAX 100000
#define PARQUET_PAGE_HEADER_BYTES_MAX (16 * MIB)
/* Compressed or not. A reader holds a page, a dictionary page and about one range. */
#define PARQUET_PAGE_BYTES_MAX (256 * MIB)
#define PARQUET_DICTIONARY_VALUES_MAX (16 * 1024 * 1024)
/* How much of a column chunk is asked of the source at a time, unless a page is larger. */
#define PARQUET_RANGE_BYTES (8 * MIB)
/* A file up to this size costs one read in all. */
#define PARQUET_SMALL_FILE_BYTES MIB
/* The end of a larger file that is read in the hope that it holds the footer. */
#define PARQUET_TAIL_BYTES (256 * KIB)
#define PARQUET_BATCH_SLOTS_MAX 4096

/* With the numbers of the format. LZO, and numbers beyond these, fail when the column is read. */
enum parquet_codec {
    PARQUET_UNCOMPRESSED,
    PARQUET_SNAPPY,
    PARQUET_GZIP,
    PARQUET_LZO,
    PARQUET_BROTLI,
    PARQUET_LZ4,
    PARQUET_ZSTD,
    PARQUET_LZ4_RAW,
};

/* Never with a NULL `data`, and not terminated. Text is not checked to be UTF-8. */
struct parquet_bytes {
    const char *data;
    size_t length;
};

/* One column of one row group, as the footer describes it. */
struct parquet_chunk {
    enum parquet_codec codec;
    int64_t offset; /* of its first page */
    int64_t compressed_bytes;
    int64_t uncompressed_bytes;
    int64_t slot_count;
    int64_t null_count; /* slots without a value, by the writer's statistics; -1 if not given */
    struct parquet_bytes statistics; /* still encoded: see footer_stats.h. NULL `data` if none */
};

struct parquet_row_group {
    /* A few bytes can hold billions of rows, so do not allocate by this number. */
    int64_t row_count;
    struct parquet_chunk *chunks; /* one for each column */
};

struct parquet_property {
    char *key;
    char *value; /* or NULL */
};

/* Read-only. */
struct parquet_file {
    const struct byte_source *source;
    const struct parquet_node *root;
    const struct parquet_node **columns; /* the leaves, in order */
    size_t column_count;
    struct parquet_row_group *row_groups;
    size_t row_group_count;
    int64_t row_count; /* the sum over the row groups */
    struct parquet_property *properties;
    size_t property_count;
    char *created_by; /* or NULL */

    bool *has_type_order; /* for each column: its bounds are in its type's order. Or NULL */

    struct buf footer; /* unless `tail` holds it */
    struct buf tail;   /* the last bytes of the file, which readers need not fetch again */
};

/* Reads the footer. `source` must outlive the file, and the file its readers. */
int parquet_open(const struct byte_source *source, struct parquet_file **ret_file,
                 struct error *err);
void parquet_close(struct parquet_file *file);
DEFINE_CLEANUP(struct parquet_file *, parquet_close)

struct parquet_int96 {
    unsigned char bytes[12];
};

/* An INT96 timestamp as microseconds since the epoch, rounded down. */
int64_t parquet_int96_micros(const struct parquet_int96 *value);

/* Consecutive slots of a column. A row may continue in the next batch, and the batches of different
 * columns end at different rows. */
struct parquet_batch {
    size_t count;
    /* `count` of each, never NULL and never above the leaf's. */
    const uint8_t *repetition;
    const uint8_t *definition;
    /* If true, every slot starts a row (repetition level 0) and all have the
     * same definition level. False promises nothing. */
    bool uniform;

    /* One value for each slot whose definition level is the leaf's, with no gaps. */
    size_t value_count;
    union {
        const void *any;
        const uint8_t *booleans; /* 0 or 1 */
        const int32_t *int32s;
        const int64_t *int64s;
        const struct parquet_int96 *int96s;
        const float *floats;
        const double *doubles;
        const struct parquet_bytes *bytes; /* BYTE_ARRAY and FIXED_LEN_BYTE_ARRAY */
    } values;

    /* Optional, and only a short cut for a writer: each value's index in a dictionary. Among all
     * batches with this `serial`, values with the same index are the same. So whoever drops or
     * moves values does so to `indices` too, or sets it to NULL. */
    struct {
        const uint32_t *indices;
        size_t count; /* above every index */
        uint64_t serial;
    } dictionary;
};

struct parquet_reader;

/* A reader of one column in one row group. It asks nothing of the source until it is read. */
struct parquet_reader *parquet_reader_new(const struct parquet_file *file, size_t row_group,
                                          size_t column);
void parquet_reader_free(struct parquet_reader *reader);
DEFINE_CLEANUP(struct parquet_reader *, parquet_reader_free)

/* Saves round trips: fetches the chunks of new readers of one file, with one read for each run of
 * chunks that are neighbours in it. Chunks above PARQUET_RANGE_BYTES are left to their readers.
 * `readers` may be in any order and hold NULLs. */
int parquet_prefetch(struct parquet_reader *const *readers, size_t count, struct error *err);

/* Returns 1 with the next batch, which is not empty, or 0 at the end of the chunk. The batch and
 * the bytes that it points to last until the next call on this reader. A failed reader can only be
 * freed.
 *
 * A chunk starts with a new row, never yields more rows than its row group has, and fails rather
 * than end with fewer. Whether the levels of different columns agree is the caller's to check. */
int parquet_read(struct parquet_reader *reader, struct parquet_batch *ret_batch, struct error *err);

/* What is known of one column over a whole file. */
struct parquet_column_stats {
    int64_t null_count; /* slots without a value; -1 if unknown */
    bool may_have_nan;
    /* Bounds of the values other than NaN, in the order of the column's logical type, each in its
     * plain encoding without a length. Either has NULL `data` if there is none. A long string's is
     * cut, so that it still bounds. */
    struct parquet_bytes min, max;
};
