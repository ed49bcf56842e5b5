#include "proto/feed.h"

#define READ_BYTES (8 * MIB)
#define LINE_BYTES_MAX (512 * MIB)
/* A piece should repay a thread's start, and fit a core's cache. */
#define PIECE_BYTES_MIN (24 * KIB)
#define PIECE_BYTES_MAX MIB

struct piece {
    struct buf text;
    size_t lines_before;
};

struct lines {
    const struct byte_source *source;
    int64_t offset;  /* of the next read */
    struct buf text; /* read from the source */
    size_t used;     /* of that, what was given out */
    size_t count;    /* of the lines given out */
    size_t piece_bytes;
    struct piece pieces[FEED_WORKERS_MAX];
};

static void lines_done(struct lines *lines)
{
    buf_done(&lines->text);
    for (size_t i = 0; i < ARRAY_LEN(lines->pieces); i++)
        buf_done(&lines->pieces[i].text);
}

/* Returns 1 once there is text left to give out, or 0 at the end of the file. */
static int read_more(struct lines *lines, struct error *err)
{
    const struct byte_source *source = lines->source;

    if (lines->used < lines->text.length)
        return 1;
    if (lines->offset >= source->size)
        return 0;
    size_t length = MIN((size_t)(source->size - lines->offset), READ_BYTES);
    buf_truncate(&lines->text, 0);
    lines->used = 0;
    if (source->read(source, lines->offset, length, &lines->text, err) < 0)
        return -1;
    lines->offset += (int64_t)length;
    return 1;
}

static int take_lines(void *context, size_t worker, struct error *err)
{
    struct lines *lines = context;
    struct piece *piece = &lines->pieces[worker];
    int more = 0;

    buf_truncate(&piece->text, 0);
    piece->lines_before = lines->count;
    while ((more = read_more(lines, err)) > 0) {
        const char *start = lines->text.data + lines->used;
        size_t left = lines->text.length - lines->used;
        const char *newline = memchr(start, '\n', left);
        size_t length = newline ? (size_t)(newline - start) + 1 : left;

        if (piece->text.length + length > LINE_BYTES_MAX)
            return error_set(err, ERR_CORRUPT_LOG, "line %zu is longer than %zu MiB",
                             lines->count + 1, LINE_BYTES_MAX / MIB);
        buf_append(&piece->text, start, length);
        lines->used += length;
        lines->count += newline != NULL;
        if (newline && piece->text.length >= lines->piece_bytes)
            break;
    }
    return more < 0 ? -1 : piece->text.length > 0;
}

static int read_lines(void *context, size_t worker, action_visitor *visit, void *visit_context,
                      struct error *err)
{
    const struct piece *piece = &((struct lines *)context)->pieces[worker];

    return actions_read_piece(span_of_buf(&piece->text), piece->lines_before, visit, visit_context,
                              err);
}

int feed_lines(const struct byte_source *source, unsigned workers, struct replay *replay,
               struct error *err)
{
    size_t share = (size_t)source->size / workers;
    CLEANUP(lines_done)
    struct lines lines = {
        .source = source,
        .piece_bytes = MIN(MAX(share, PIECE_BYTES_MIN), PIECE_BYTES_MAX),
    };
    struct feed feed = {take_lines, read_lines, &lines, share >= PIECE_BYTES_MIN ? workers : 1};

    /* Most files take one read, which is then made on the caller's thread. */
    if (read_more(&lines, err) < 0)
        return -1;
    return feed_run(&feed, replay, err);
}
