#include "daemon/commit/named_file.h"

#include <stdatomic.h>

#include "daemon/commit/intake.h"
#include "lib/store/object.h"

/* One request reads a file of this size. */
#define FIRST_READ_BYTES (256 * KIB)
#define HELD_BYTES_MAX (4 * COMMIT_BYTES_MAX)

static atomic_size_t held_bytes;

int named_file_read(struct store *store, char *url, struct buf *ret_bytes, size_t *reserved_bytes,
                    struct error *err)
{
    CLEANUP(stored_object_done) struct stored_object file = {0};

    if (stored_object_open(&file, store, url, FIRST_READ_BYTES, err) < 0)
        return -1;
    if (file.info.size > (int64_t)COMMIT_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a commit has at most %zu MiB",
                         COMMIT_BYTES_MAX / MIB);
    size_t size = *reserved_bytes = (size_t)file.info.size;
    if (atomic_fetch_add(&held_bytes, size) + size > HELD_BYTES_MAX)
        return error_set(err, ERR_UNAVAILABLE, "too many large commits are under way");
    if (stored_object_read_all(&file, err) < 0)
        return -1;
    *ret_bytes = buf_move(&file.head);
    return 0;
}

void named_file_release(size_t *reserved_bytes)
{
    atomic_fetch_sub(&held_bytes, *reserved_bytes);
    *reserved_bytes = 0;
}
