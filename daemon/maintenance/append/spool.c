#include "daemon/maintenance/append/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "daemon/maintenance/data/scratch_file.h"
#include "lib/lane.h"

/* One piece fills while another is written. */
#define PIECE_BYTES (256 * KIB)

struct spool {
    struct lane *lane;
    struct spool_owner owner;
    int64_t size;
    struct buf filling;
    bool ended;
    struct error failure; /* no kind while there is none */
    bool busy;

    /* The lane's while `busy`. */
    struct {
        struct buf piece;
        bool is_last;
        struct error failure;
        struct scratch_file file;
        struct hasher *hasher;
        struct spooled spooled;
    } work;
};

int spool_check_size(int64_t bytes, struct error *err)
{
    if (bytes <= SPOOL_BYTES_MAX)
        return 0;
    return error_set(err, ERR_TOO_LARGE, "the file is larger than the limit of %" PRId64 " GiB",
                     SPOOL_BYTES_MAX >> 30);
}

struct spool *spool_new(struct jobs *jobs, bool with_twin, const struct spool_owner *owner)
{
    struct spool *spool = xcalloc(1, sizeof(*spool));

    spool->lane = jobs_file_lane(jobs);
    spool->owner = *owner;
    spool->work.hasher = hasher_new();
    spool->work.spooled.path = jobs_spool_path(jobs);
    spool->work.spooled.twin_path = with_twin ? jobs_spool_path(jobs) : NULL;
    return spool;
}

static int write_piece(struct spool *spool, struct error *err)
{
    struct spooled *spooled = &spool->work.spooled;
    const struct buf *piece = &spool->work.piece;

    if ((!spool->work.file.source.read &&
         scratch_file_create(&spool->work.file, spooled->path, "the uploaded file", err) < 0) ||
        scratch_file_append(&spool->work.file, piece->data, piece->length, err) < 0)
        return -1;
    hasher_add(spool->work.hasher, piece->data, piece->length);
    if (!spool->work.is_last)
        return 0;
    spooled->digest = hasher_finish(spool->work.hasher);
    if (spooled->twin_path && link(spooled->path, spooled->twin_path) < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot make a hard link in the data directory: %s",
                         strerror(errno));
    return 0;
}

static void work(void *context)
{
    struct spool *spool = context;

    if (spool->work.failure.kind || write_piece(spool, &spool->work.failure) < 0) {
        unlink(spool->work.spooled.path);
        spool->work.is_last = true;
    }
    if (spool->work.is_last)
        scratch_file_done(&spool->work.file);
    buf_done(&spool->work.piece);
}

static void finish(struct spool *spool)
{
    struct spooled *spooled = &spool->work.spooled;

    if (spool->work.failure.kind) {
        free(spooled->path);
        free(spooled->twin_path);
        spool->owner.done(spool->owner.context, NULL, &spool->work.failure);
    } else {
        spool->owner.done(spool->owner.context, spooled, NULL);
    }
    hasher_free(spool->work.hasher);
    buf_done(&spool->filling);
    free(spool);
}

static void worked(void *context);

static void start_work(struct spool *spool)
{
    if (spool->busy || !(spool->ended || spool->filling.length >= PIECE_BYTES))
        return;
    spool->busy = true;
    spool->work.piece = buf_move(&spool->filling);
    spool->work.is_last = spool->ended;
    spool->work.failure = spool->failure;
    lane_run(spool->lane, work, worked, spool);
}

static void worked(void *context)
{
    struct spool *spool = context;

    if (spool->work.is_last) {
        finish(spool);
        return;
    }
    spool->busy = false;
    start_work(spool);
    if (!spool->ended)
        spool->owner.resume(spool->owner.context);
}

bool spool_write(struct spool *spool, const char *data, size_t length)
{
    struct error err;

    spool->size += (int64_t)length;
    if (spool_check_size(spool->size, &err) < 0)
        spool_end(spool, &err);
    if (spool->ended)
        return false;
    buf_append(&spool->filling, data, length);
    start_work(spool);
    return spool->filling.length < PIECE_BYTES;
}

void spool_end(struct spool *spool, const struct error *err)
{
    if (spool->ended)
        return;
    spool->ended = true;
    if (err)
        spool->failure = *err;
    start_work(spool);
}

static void remove_file(void *path)
{
    unlink(path);
}

void spool_discard(struct jobs *jobs, char *path)
{
    if (path)
        lane_run(jobs_file_lane(jobs), remove_file, free, path);
}
