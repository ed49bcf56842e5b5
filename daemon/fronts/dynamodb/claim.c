/* A claim is the whole commit: read the temporary file, publish it, delete it, answer.
 *
 * The client then tries to move the file into the log itself. Both clients take its absence to mean
 * that someone has done that for them, so neither ever writes to the commit's key.
 *
 * After a crash before the deletion, the client's retry puts the same bytes with the same token.
 * After one that follows it, the retry finds no file, and the sequencer recalls the token. */
#include <inttypes.h>
#include <stdatomic.h>

#include "daemon/commit/intake.h"
#include "daemon/fronts/dynamodb/call.h"
#include "lib/log.h"
#include "lib/store/object.h"
#include "proto/log_name.h"

/* One request reads a file of this size. */
#define FIRST_READ_BYTES (256 * KIB)
/* A claim is small, so the HTTP server's budget for bodies does not bound the files it names. */
#define HELD_BYTES_MAX (4 * COMMIT_BYTES_MAX)

static atomic_size_t held_bytes;

static int reserve_memory(struct ddb_call *call, size_t bytes, struct error *err)
{
    call->reserved_bytes = bytes;
    if (atomic_fetch_add(&held_bytes, bytes) + bytes > HELD_BYTES_MAX)
        return error_set(err, ERR_UNAVAILABLE, "too many large commits are under way");
    return 0;
}

static void release_memory(struct ddb_call *call)
{
    atomic_fetch_sub(&held_bytes, call->reserved_bytes);
    call->reserved_bytes = 0;
}

static int read_commit(struct ddb_call *call, struct error *err)
{
    CLEANUP(stored_object_done) struct stored_object file = {0};

    if (stored_object_open(&file, call->storage->store, xstrdup(call->temp_url), FIRST_READ_BYTES,
                           err) < 0)
        return -1;
    if (file.info.size > (int64_t)COMMIT_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a commit has at most %zu MiB",
                         COMMIT_BYTES_MAX / MIB);
    if (reserve_memory(call, (size_t)file.info.size, err) < 0 ||
        stored_object_read_all(&file, err) < 0)
        return -1;
    call->commit = buf_move(&file.head);
    return 0;
}

static void read_temp_file(void *context)
{
    struct ddb_call *call = context;
    struct error err;

    if (read_commit(call, &err) < 0)
        call->err = err;
}

static void remove_temp_file(void *context)
{
    struct ddb_call *call = context;
    struct error err;

    if (store_remove(call->storage->store, (const char *[]){call->temp_url}, 1, &err) < 0)
        call->err = err;
}

/* If delta-rs 1.5.1 or later finds both files, it takes its own commit for a rival's and commits
 * the same again. So it gets no success until the file is gone. Spark just leaves the file. */
static void removed(void *context)
{
    struct ddb_call *call = context;

    if (call->err.kind) {
        error_prefix(&call->err, "version %" PRId64 " is committed, but deleting %s failed",
                     call->request.version, call->temp_url);
        log_warning("%s", call->err.message);
    }
    if (call->err.kind && call->request.client == DDB_DELTA_RS) {
        call->err.kind = ERR_STORE_UNAVAILABLE;
        ddb_call_fail(call, &call->err);
    } else {
        ddb_call_reply(call, json_object());
    }
}

/* A loser's file stays: delta-rs claims the next version with it. */
static void published(void *context, const struct commit_answer *answer)
{
    struct ddb_call *call = context;

    release_memory(call);
    if (answer->err)
        ddb_call_fail(call, answer->err);
    else
        lane_run(call->storage->commit_lane, remove_temp_file, removed, call);
}

static void recalled(void *context, const struct commit_answer *answer)
{
    struct ddb_call *call = context;

    if (!answer->err) {
        ddb_call_reply(call, json_object());
    } else if (answer->err->kind == ERR_NOT_FOUND) {
        error_format(&call->err, ERR_INVALID_ARGUMENT,
                     "the temporary file %s does not exist; the writer and deltad must use the "
                     "same store",
                     call->temp_url);
        ddb_call_fail(call, &call->err);
    } else {
        ddb_call_fail(call, answer->err);
    }
}

static void submit(void *context)
{
    struct ddb_call *call = context;
    const struct ddb_request *claim = &call->request;
    /* The call may be gone by the time that the intake returns. */
    CLEANUP(buf_done) struct buf bytes = buf_move(&call->commit);
    CLEANUP(freep) char *table = xstrdup(claim->table);
    CLEANUP(freep) char *token = xasprintf("%" PRId64 " %s", claim->version, claim->temp_path);
    const struct put_request request = {.front = FRONT_DYNAMODB,
                                        .principal = call->principal,
                                        .table = table,
                                        .version = claim->version,
                                        .token = token};

    if (!call->err.kind) {
        intake_put(call->services, &request, &bytes, published, call);
        return;
    }
    release_memory(call);
    if (call->err.kind == ERR_NOT_FOUND)
        intake_recall(call->services, &request, recalled, call);
    else
        ddb_call_fail(call, &call->err);
}

void ddb_claim(struct ddb_call *call)
{
    call->temp_url =
        xasprintf("%s/" LOG_FOLDER "/%s", call->request.table, call->request.temp_path);
    ddb_call_run(call, call->storage->commit_lane, read_temp_file, submit);
}
