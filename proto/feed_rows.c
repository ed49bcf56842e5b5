#include "proto/row_action.h"

/* A piece has as many rows as made about this much last time. */
#define PIECE_BYTES MIB
#define PIECE_BYTES_MAX (512 * MIB)
#define FIRST_PIECE_ROWS 64
#define PARALLEL_ROWS_MIN 512

struct rows {
    struct parquet_file *file;
    struct row_layout layout;
    struct column_cutter *cutters; /* one for each leaf; without a reader until it is needed */
    size_t group;
    int64_t group_row; /* the next one */
    int64_t file_row;
    size_t piece_rows;
    struct row_piece pieces[FEED_WORKERS_MAX];
};

static void close_readers(struct rows *rows)
{
    for (size_t i = 0; rows->cutters && i < rows->layout.leaves.count; i++) {
        parquet_reader_free(rows->cutters[i].reader);
        rows->cutters[i] = (struct column_cutter){0};
    }
}

static void rows_done(struct rows *rows)
{
    close_readers(rows);
    free(rows->cutters);
    for (struct row_piece *piece = rows->pieces; piece < rows->pieces + FEED_WORKERS_MAX; piece++) {
        for (size_t i = 0; piece->slices && i < rows->layout.leaves.count; i++)
            column_slice_done(&piece->slices[i]);
        free(piece->slices);
        buf_done(&piece->line);
        buf_done(&piece->stats);
    }
    row_layout_done(&rows->layout);
    parquet_close(rows->file);
}

static int open_readers(struct rows *rows, size_t first, size_t count, struct error *err)
{
    CLEANUP(freep)
    struct parquet_reader **readers = xcalloc(count, sizeof(struct parquet_reader *));

    for (size_t i = 0; i < count; i++) {
        const struct parquet_node *leaf = rows->layout.leaves.items[first + i];

        readers[i] = parquet_reader_new(rows->file, rows->group, leaf->first_column);
        rows->cutters[first + i] = (struct column_cutter){.leaf = leaf, .reader = readers[i]};
    }
    return parquet_prefetch(readers, count, err);
}

static int cut_leaves(struct rows *rows, struct row_piece *piece, size_t first, size_t count,
                      size_t *bytes_left, struct error *err)
{
    if (!rows->cutters[first].reader && open_readers(rows, first, count, err) < 0)
        return -1;
    for (size_t i = first; i < first + count; i++)
        if (column_cut(&rows->cutters[i], rows->group_row, piece->count, &piece->slices[i],
                       bytes_left, err) < 0)
            return -1;
    return 0;
}

static int take_rows(void *context, size_t worker, struct error *err)
{
    struct rows *rows = context;
    const struct parquet_file *file = rows->file;
    const struct row_layout *layout = &rows->layout;
    const struct parsed_field *fields[] = {&layout->stats, &layout->partition_values};
    struct row_piece *piece = &rows->pieces[worker];
    size_t bytes_left = PIECE_BYTES_MAX;

    for (; rows->group < file->row_group_count &&
           rows->group_row == file->row_groups[rows->group].row_count;
         rows->group++) {
        close_readers(rows);
        rows->group_row = 0;
    }
    if (rows->group == file->row_group_count)
        return 0;

    if (!piece->slices)
        piece->slices = xcalloc(layout->leaves.count, sizeof(*piece->slices));
    piece->rows_before = rows->file_row;
    piece->count =
        MIN((size_t)(file->row_groups[rows->group].row_count - rows->group_row), rows->piece_rows);
    if (cut_leaves(rows, piece, 0, layout->plain_leaf_count, &bytes_left, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        if (row_piece_needs(layout, piece, fields[i]) &&
            cut_leaves(rows, piece, fields[i]->parsed->first_leaf, fields[i]->parsed->leaf_count,
                       &bytes_left, err) < 0)
            return -1;

    size_t fitting = piece->count * PIECE_BYTES / (PIECE_BYTES_MAX - bytes_left + 1);
    rows->piece_rows = MIN(fitting + 1, SLICE_ROWS_MAX);
    rows->group_row += (int64_t)piece->count;
    rows->file_row += (int64_t)piece->count;
    return 1;
}

static int read_rows(void *context, size_t worker, action_visitor *visit, void *visit_context,
                     struct error *err)
{
    struct rows *rows = context;

    return row_piece_read(&rows->layout, &rows->pieces[worker], visit, visit_context, err);
}

static int feed_file(const struct byte_source *source, enum row_actions actions,
                     struct replay *replay, struct error *err)
{
    CLEANUP(rows_done) struct rows rows = {.piece_rows = FIRST_PIECE_ROWS};

    if (parquet_open(source, &rows.file, err) < 0 ||
        row_layout_init(&rows.layout, rows.file->root, actions, replay->next->keeps_tombstones,
                        err) < 0)
        return -1;
    if (rows.layout.leaves.count == 0) {
        /* Another kind of file in a checkpoint's place must not pass for an empty one. */
        if (rows.file->row_count > 0 && !parquet_child(rows.file->root, "remove"))
            return error_set(err, ERR_CORRUPT_LOG, "none of its columns is an action");
        return 0;
    }
    rows.cutters = xcalloc(rows.layout.leaves.count, sizeof(*rows.cutters));

    struct feed feed = {take_rows, read_rows, &rows,
                        rows.file->row_count >= PARALLEL_ROWS_MIN ? FEED_WORKERS_MAX : 1};
    return feed_run(&feed, replay, err);
}

int feed_rows(const struct byte_source *source, enum row_actions actions, struct replay *replay,
              struct error *err)
{
    if (feed_file(source, actions, replay, err) == 0)
        return 0;
    return err->kind == ERR_UNREADABLE_PARQUET ? -1 : error_wrap(err, "%s", source->name);
}
