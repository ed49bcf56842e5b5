#include "daemon/maintenance/deleting/commit_walk.h"

#include <inttypes.h>

#define PIECE_BYTES (8 * MIB)

static size_t count_lines(struct span text)
{
    const char *end = text.data + text.length;
    size_t count = 0;

    for (const char *at = text.data; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

static int read_pieces(const struct commit_walk *walk, const struct byte_source *source,
                       struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};
    size_t lines_before = 0;

    for (int64_t offset = 0; offset < source->size;) {
        size_t length = MIN((size_t)(source->size - offset), PIECE_BYTES);

        if (source->read(source, offset, length, &text, err) < 0)
            return -1;
        offset += (int64_t)length;
        struct span piece = span_of_buf(&text);
        if (offset < source->size) {
            const char *newline = memrchr(piece.data, '\n', piece.length);
            piece.length = newline ? (size_t)(newline - piece.data) + 1 : 0;
        }
        if (actions_read_piece(piece, lines_before, walk->visit, walk->context, err) < 0)
            return -1;
        lines_before += count_lines(piece);
        memmove(text.data, text.data + piece.length, text.length - piece.length);
        buf_truncate(&text, text.length - piece.length);
    }
    return 0;
}

static int read_commit(void *context, int64_t version, struct stored_object *commit,
                       struct error *err)
{
    struct commit_walk *walk = context;

    walk->anchor = log_anchor_of(version, &commit->head, &commit->info);
    if (read_pieces(walk, &commit->source, err) < 0)
        return error_wrap(err, "version %" PRId64, version);
    if (walk->finished)
        walk->finished(walk->context, version);
    return 0;
}

int commits_walk(struct commit_walk *walk, int64_t first, int64_t last, struct error *err)
{
    if (table_log_read(&walk->task->log, first, last, read_commit, walk, err) == 0)
        return 0;
    if (err->kind == ERR_NOT_FOUND) {
        err->kind = ERR_STORE_UNAVAILABLE;
        return error_wrap(err, "the log changed while it was being read");
    }
    return -1;
}
