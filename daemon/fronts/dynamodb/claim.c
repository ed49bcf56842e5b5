/* A claim is the whole commit: read the temporary file, publish it, delete it, answer.
 *
 * The client then tries to move the file into the log itself. Both clients take its absence to mean
 * that someone has done that for them, so neither ever writes to the commit's key.
 *
 * After a crash before the deletion, the client's retry puts the same bytes with the same token.
 * After one that follows it, the retry finds no file, and the sequencer recalls the token. */
#include <inttypes.h>

#include "daemon/commit/intake.h"
#include "daemon/commit/named_file.h"
#include "daemon/fronts/dynamodb/call.h"
#include "lib/log.h"
#include "proto/log_name.h"

static void read_temp_file(void *context)
{
    struct ddb_call *call = context;
    struct error err;

    if (named_file_read(call->storage->store, xstrdup(call->temp_url), &call->commit,
                        &call->reserved_bytes, &err) < 0)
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

    named_file_release(&call->reserved_bytes);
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
    named_file_release(&call->reserved_bytes);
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
