/* Checkpoints the newest version: draft and verify, then sidecars, the checkpoint's own file,
 * `_last_checkpoint` and the version checksum. A worker that dies in between leaves sidecars for
 * log cleanup, or a whole checkpoint to which the next job points. */
#include <inttypes.h>

#include "daemon/maintenance/checkpoint/draft.h"
#include "daemon/maintenance/checkpoint/pointer.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"

/* A larger file is uploaded in pieces, which cannot be done on a condition. */
#define WHOLE_PUT_BYTES_MAX (32 * MIB)
#define COPY_BYTES (4 * MIB)

struct run {
    const struct task *task;
    struct log_anchor anchor;
    struct checkpoint_draft draft;
    struct buf checksum;           /* empty if none is to be written */
    struct checkpoint_facts facts; /* of the checkpoint that the version has */
    bool written;
    int64_t sent_bytes;
};

static void run_done(struct run *run)
{
    checkpoint_draft_done(&run->draft);
    buf_done(&run->checksum);
}

static int check_request(const json_t *request, struct error *err)
{
    static const char *const keys[] = {"dry_run", "force", NULL};

    if (json_check_keys(request, keys, err) < 0)
        return -1;
    for (const char *const *key = keys; *key; key++) {
        bool is_set = false;

        if (json_read_bool(request, *key, JSON_OPTIONAL, &is_set, err) < 0)
            return -1;
        if (is_set)
            return error_set(err, ERR_INVALID_ARGUMENT, "a checkpoint takes no '%s'", *key);
    }
    return 0;
}

/* The snapshot lasts only as long as this. */
static int prepare(struct run *run, struct error *err)
{
    CLEANUP(table_state_done) struct table_state state = {0};
    CLEANUP(checkpoint_contents_done) struct checkpoint_contents contents = {0};

    task_progress(run->task, "reading the log", 0, 0);
    if (table_load_with_origin(&run->task->log, NEWEST_VERSION, &state, &run->facts, err) < 0 ||
        checkpoint_contents_init(&contents, state.snapshot, clock_wall_ms(), err) < 0)
        return -1;
    run->anchor = state.anchor;
    if (state.anchor.has_commit && (state.anchor.stamp_ms != NO_STAMP ||
                                    !snapshot_summary(state.snapshot)->in_commit_timestamps))
        checkpoint_write_checksum(&contents, state.anchor.stamp_ms, &run->checksum);
    if (run->facts.version == state.anchor.version)
        return 0;
    return checkpoint_draft_write(&run->draft, run->task, &contents, err);
}

static int confirm(const struct run *run, struct error *err)
{
    struct log_anchor now;

    if (task_permit(run->task, err) < 0 ||
        table_log_anchor(&run->task->log, run->anchor.version, &now, err) < 0)
        return -1;
    if (now.has_commit ? log_anchor_same_object(&run->anchor, &now) : !run->anchor.has_commit)
        return 0;
    return error_set(err, ERR_STORE_UNAVAILABLE,
                     "the log was replaced while its checkpoint was being written");
}

/* The last look before publishing. Returns 1 if the version has got a checkpoint meanwhile. */
static int find_rival(struct run *run, struct error *err)
{
    if (confirm(run, err) < 0)
        return -1;
    return checkpoint_find(&run->task->log, run->anchor.version, &run->facts, err);
}

static char *url_of(const struct run *run, const char *name)
{
    return xasprintf("%s/" LOG_FOLDER "/%s", run->task->log.table, name);
}

/* Sends all of the file, and leaves it to the caller to make it appear. */
static int send_file(struct run *run, const struct byte_source *file, struct store_upload **upload,
                     struct error *err)
{
    CLEANUP(freep) char *url = url_of(run, file->name);
    CLEANUP(buf_done) struct buf bytes = {0};

    if (store_upload_begin(run->task->log.store, url, upload, err) < 0)
        return -1;
    for (int64_t at = 0; at < file->size; at += (int64_t)bytes.length) {
        buf_truncate(&bytes, 0);
        if (file->read(file, at, MIN((size_t)(file->size - at), COPY_BYTES), &bytes, err) < 0 ||
            store_upload_write(*upload, bytes.data, bytes.length, err) < 0)
            return -1;
        run->sent_bytes += (int64_t)bytes.length;
        task_progress(run->task, "uploading", run->sent_bytes, run->draft.size_bytes);
    }
    return 0;
}

/* Returns 1 if the store declines: the name is taken, or it does not take the condition. */
static int put_if_absent(const struct run *run, const char *url, const struct buf *bytes,
                         struct error *err)
{
    struct store_write write = {url, bytes->data, bytes->length, .if_absent = true};

    if (store_put(run->task->log.store, &write, err) == 0)
        return 0;
    return err->kind == ERR_ALREADY_EXISTS || err->kind == ERR_STORE_REFUSED ? 1 : -1;
}

/* Returns 1 if it gave way to a rival. It replaces only a file that cannot be read. */
static int publish_file(struct run *run, const struct byte_source *file, const char *url,
                        struct error *err)
{
    CLEANUP(store_upload_freep) struct store_upload *upload = NULL;
    CLEANUP(buf_done) struct buf bytes = {0};
    int result = 0;

    if ((size_t)file->size <= WHOLE_PUT_BYTES_MAX) {
        if (file->read(file, 0, (size_t)file->size, &bytes, err) < 0)
            return -1;
        if ((result = find_rival(run, err)) != 0 ||
            (result = put_if_absent(run, url, &bytes, err)) <= 0)
            return result;
    }
    if (send_file(run, file, &upload, err) < 0)
        return -1;
    if ((result = find_rival(run, err)) != 0)
        return result;
    if (log_forget_hadoop_checksum(&run->task->log, file->name, err) < 0)
        return -1;
    return store_upload_finish(upload, err);
}

static int publish(struct run *run, struct error *err)
{
    const struct checkpoint_draft *draft = &run->draft;
    const struct byte_source *own = &draft->files[draft->count - 1]->source;
    CLEANUP(freep) char *url = url_of(run, own->name);
    struct store_info info;

    if (task_permit(run->task, err) < 0)
        return -1;
    for (size_t i = 0; i + 1 < draft->count; i++) {
        CLEANUP(store_upload_freep) struct store_upload *upload = NULL;

        if (send_file(run, &draft->files[i]->source, &upload, err) < 0 ||
            store_upload_finish(upload, err) < 0)
            return -1;
    }
    int result = publish_file(run, own, url, err);
    if (result != 0)
        return MIN(result, 0);
    if (store_stat(run->task->log.store, url, &info, err) < 0)
        return -1;
    /* The next attempt finds what is there, and points to it or replaces it. */
    if (info.size != own->size)
        return error_set(err, ERR_STORE_UNAVAILABLE, "%s was replaced as soon as it was written",
                         url);
    run->written = true;
    run->facts = draft->facts;
    run->facts.v2.modified_ms = info.modified_ms;
    return 0;
}

/* The specification forbids replacing one. */
static int publish_checksum(const struct run *run, struct error *err)
{
    struct store *store = run->task->log.store;
    CLEANUP(freep)
    char *url = xasprintf("%s/" LOG_FOLDER "/%020" PRId64 ".crc", run->task->log.table,
                          run->anchor.version);
    struct store_write write = {.url = url, run->checksum.data, run->checksum.length};
    struct store_info info;

    if (run->checksum.length == 0 || store_stat(store, url, &info, err) == 0)
        return 0;
    if (err->kind != ERR_NOT_FOUND || confirm(run, err) < 0)
        return -1;
    int result = put_if_absent(run, url, &run->checksum, err);
    if (result <= 0)
        return result;
    if (store_stat(store, url, &info, err) == 0)
        return 0;
    return err->kind == ERR_NOT_FOUND ? store_put(store, &write, err) : -1;
}

static int run_task(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(run_done) struct run run = {.task = task};

    if (prepare(&run, err) < 0)
        return -1;
    if (run.draft.count > 0 &&
        (checkpoint_draft_verify(&run.draft, task, err) < 0 || publish(&run, err) < 0))
        return -1;
    if ((!run.written && confirm(&run, err) < 0) ||
        checkpoint_point(task, &run.facts, run.written, err) < 0 || publish_checksum(&run, err) < 0)
        return -1;
    *ret_result = json_pack("{sIsbsIsI}", "version", (json_int_t)run.facts.version, "written",
                            run.written, "actions", (json_int_t)run.facts.actions, "size_bytes",
                            (json_int_t)run.facts.size_bytes);
    return 0;
}

const struct task_type task_checkpoint = {
    .name = "checkpoint",
    .traits = TASK_ON_REQUEST,
    .check = check_request,
    .run = run_task,
};
