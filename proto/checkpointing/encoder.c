/* The work goes in rounds. In each, one thread compresses the pieces of the round before, while the
 * others split the next pieces into columns. */
#include "proto/checkpointing/encoder.h"

#include "lib/parallel.h"
#include "proto/checkpointing/shred.h"

#define PIECE_BYTES (256 * KIB)
#define ROUND_PIECES 16
#define ROW_GROUP_BYTES (32 * MIB)
/* Readers hold a row group's values decoded, however well they were compressed. */
#define ROW_GROUP_ROWS 250000

/* A sidecar takes only the last two. */
static const enum action_kind kinds[] = {ACTION_TXN, ACTION_DOMAIN_METADATA, ACTION_ADD,
                                         ACTION_REMOVE};

struct piece {
    enum action_kind kind;
    size_t cursor;
    size_t count;
    struct shredder shredder;
    struct error err; /* no kind unless it failed */
};

struct round {
    struct piece pieces[ROUND_PIECES];
    size_t count;
};

struct encoder {
    struct encoder_options options;
    struct checkpoint_layout layout;
    size_t kind_index;
    size_t cursor;
    int64_t entries_taken;
    int64_t entry_count;

    struct round rounds[2];
    struct round *splitting;
    struct round *writing;

    struct parquet_writer *writer;
    int64_t file_rows;
    struct error write_err; /* no kind unless it failed */
};

struct encoder *encoder_new(const struct encoder_options *options)
{
    const struct checkpoint_contents *contents = options->contents;
    struct encoder *encoder = xcalloc(1, sizeof(*encoder));

    encoder->options = *options;
    checkpoint_layout_init(&encoder->layout, contents->snapshot, contents->is_v2);
    while (contents->is_v2 && !action_is_file(kinds[encoder->kind_index]))
        encoder->kind_index++;
    for (size_t i = encoder->kind_index; i < ARRAY_LEN(kinds); i++)
        encoder->entry_count += checkpoint_entries(contents, kinds[i])->count;
    encoder->splitting = &encoder->rounds[0];
    encoder->writing = &encoder->rounds[1];
    for (size_t i = 0; i < ROUND_PIECES; i++) {
        shredder_init(&encoder->splitting->pieces[i].shredder, &encoder->layout);
        shredder_init(&encoder->writing->pieces[i].shredder, &encoder->layout);
    }
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t i = 0; i < ROUND_PIECES; i++) {
        shredder_done(&encoder->splitting->pieces[i].shredder);
        shredder_done(&encoder->writing->pieces[i].shredder);
    }
    parquet_writer_free(encoder->writer);
    checkpoint_layout_done(&encoder->layout);
    free(encoder);
}

/* There must be entries left. The piece may be empty. */
static void plan_piece(struct encoder *encoder, struct piece *piece)
{
    enum action_kind kind = kinds[encoder->kind_index];
    const struct live_set *entries = checkpoint_entries(encoder->options.contents, kind);
    struct live_entry entry;

    piece->kind = kind;
    piece->cursor = encoder->cursor;
    piece->count = 0;
    for (size_t bytes = 0; bytes < PIECE_BYTES; piece->count++) {
        if (!live_set_next(entries, &encoder->cursor, &entry)) {
            encoder->kind_index++;
            encoder->cursor = 0;
            break;
        }
        /* Even a null takes a byte in each column. */
        bytes += entry.key.length + entry.packed->body_length + encoder->layout.root.column_count;
    }
    encoder->entries_taken += (int64_t)piece->count;
}

static void split_piece(const struct checkpoint_contents *contents, struct piece *piece)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    const struct live_set *entries = checkpoint_entries(contents, piece->kind);
    struct live_entry entry;

    shredder_start(&piece->shredder, piece->kind);
    for (size_t i = 0; i < piece->count && live_set_next(entries, &piece->cursor, &entry); i++) {
        live_entry_unpack(&entry, &unpacker);
        if (checkpoint_keeps(contents, piece->kind, &entry) &&
            shredder_add(&piece->shredder, entry.body, &piece->err) < 0) {
            error_prefix(&piece->err, "%s '%.*s'", action_name(piece->kind),
                         (int)MIN(entry.key.length, 500), entry.key.data);
            return;
        }
    }
}

static int write_rows(struct encoder *encoder, struct shredder *shredder, struct error *err)
{
    struct parquet_writer *writer = encoder->writer;

    if (shredder_write(shredder, writer, err) < 0)
        return -1;
    encoder->file_rows += (int64_t)shredder->rows;
    if (parquet_writer_buffered(writer) < ROW_GROUP_BYTES &&
        encoder->file_rows - parquet_writer_rows(writer) < ROW_GROUP_ROWS)
        return 0;
    return parquet_end_row_group(writer, err);
}

static void work(void *context, size_t index)
{
    struct encoder *encoder = context;
    struct round *writing = encoder->writing;

    if (index > 0) {
        split_piece(encoder->options.contents, &encoder->splitting->pieces[index - 1]);
        return;
    }
    for (size_t i = 0; i < writing->count; i++)
        if (write_rows(encoder, &writing->pieces[i].shredder, &encoder->write_err) < 0)
            return;
}

static int run_round(struct encoder *encoder, int64_t entries_end, struct error *err)
{
    struct round *round = encoder->splitting;

    for (round->count = 0; round->count < ROUND_PIECES && encoder->entries_taken < entries_end;)
        plan_piece(encoder, &round->pieces[round->count++]);
    run_in_parallel(1 + round->count, encoder->options.threads, work, encoder);

    const struct error *failure = &encoder->write_err;
    for (size_t i = 0; !failure->kind && i < round->count; i++)
        failure = &round->pieces[i].err;
    if (failure->kind) {
        *err = *failure;
        return -1;
    }
    encoder->splitting = encoder->writing;
    encoder->writing = round;
    encoder->options.progress(encoder->options.context, encoder->entries_taken,
                              encoder->entry_count);
    return 0;
}

static int write_action(struct encoder *encoder, enum action_kind kind, const struct buf *body,
                        struct error *err)
{
    struct shredder *shredder = &encoder->splitting->pieces[0].shredder;

    shredder_start(shredder, kind);
    if (shredder_add(shredder, span_of_buf(body), err) < 0)
        return error_wrap(err, "%s", action_name(kind));
    return write_rows(encoder, shredder, err);
}

/* In a row group of their own, which a reader that wants no files can pick out. */
static int write_heading(struct encoder *encoder, struct error *err)
{
    const struct checkpoint_contents *contents = encoder->options.contents;

    if (write_action(encoder, ACTION_PROTOCOL, &contents->protocol, err) < 0 ||
        write_action(encoder, ACTION_METADATA, &contents->metadata, err) < 0)
        return -1;
    return encoder->entry_count > ROW_GROUP_ROWS ? parquet_end_row_group(encoder->writer, err) : 0;
}

int encoder_write_file(struct encoder *encoder, struct parquet_sink sink, int64_t *actions,
                       struct error *err)
{
    const struct parquet_writer_options options = {
        .root = &encoder->layout.schema, .codec = PARQUET_SNAPPY, .sink = sink};
    bool is_sidecar = encoder->options.contents->is_v2;
    int64_t end = encoder->entry_count;

    if (is_sidecar)
        end = MIN(end, encoder->entries_taken + SIDECAR_ACTIONS);
    parquet_writer_free(TAKE(encoder->writer));
    encoder->file_rows = 0;
    if (parquet_writer_new(&options, &encoder->writer, err) < 0 ||
        (!is_sidecar && write_heading(encoder, err) < 0))
        return -1;
    while (encoder->entries_taken < end || encoder->writing->count > 0)
        if (run_round(encoder, end, err) < 0)
            return -1;
    if (parquet_finish(encoder->writer, err) < 0)
        return -1;
    *actions += encoder->file_rows;
    return encoder->entries_taken < encoder->entry_count;
}
