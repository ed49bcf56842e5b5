/* Read the staged file, then put it, with its name as the token. The sequencer checks it against
 * the version before. The file stays, whether it won or lost, since its writer may compare it with
 * the log after a conflict; the cleanup job deletes it. */
#include "daemon/commit/staged.h"

#include <stdatomic.h>

#include "daemon/access.h"
#include "daemon/commit/intake.h"
#include "daemon/storage/storage.h"
#include "lib/store/object.h"
#include "proto/log_name.h"
#include "proto/managed.h"

/* One request reads a file of this size. */
#define FIRST_READ_BYTES (256 * KIB)
/* A request is small, so the HTTP server's budget for bodies does not bound the files it names. */
#define HELD_BYTES_MAX (4 * COMMIT_BYTES_MAX)

static atomic_size_t held_bytes;

struct proposal {
    const struct services *services;
    const struct principal *principal;
    struct storage *storage;
    char *table;
    int64_t version;
    char *file_name;

    struct buf bytes;
    size_t reserved_bytes;
    int result;
    struct error err;

    commit_done_fn *done;
    void *context;
};

static void finish(void *context, const struct commit_answer *answer)
{
    struct proposal *proposal = context;

    atomic_fetch_sub(&held_bytes, proposal->reserved_bytes);
    proposal->done(proposal->context, answer);
    buf_done(&proposal->bytes);
    free(proposal->table);
    free(proposal->file_name);
    free(proposal);
}

static void refuse(struct proposal *proposal)
{
    finish(proposal, &(struct commit_answer){.err = &proposal->err});
}

static int read_file(struct proposal *proposal, struct error *err)
{
    CLEANUP(stored_object_done) struct stored_object file = {0};
    char *url =
        xasprintf("%s/" LOG_FOLDER "/_staged_commits/%s", proposal->table, proposal->file_name);

    if (stored_object_open(&file, proposal->storage->store, url, FIRST_READ_BYTES, err) < 0)
        return -1;
    if (file.info.size > (int64_t)COMMIT_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a commit has at most %zu MiB",
                         COMMIT_BYTES_MAX / MIB);
    size_t size = proposal->reserved_bytes = (size_t)file.info.size;
    if (atomic_fetch_add(&held_bytes, size) + size > HELD_BYTES_MAX)
        return error_set(err, ERR_UNAVAILABLE, "too many large commits are under way");
    if (stored_object_read_all(&file, err) < 0)
        return -1;
    proposal->bytes = buf_move(&file.head);
    return 0;
}

static void fetch(void *context)
{
    struct proposal *proposal = context;

    proposal->result = read_file(proposal, &proposal->err);
}

static void recalled(void *context, const struct commit_answer *answer)
{
    struct proposal *proposal = context;

    if (!answer->err || answer->err->kind != ERR_NOT_FOUND) {
        finish(proposal, answer);
        return;
    }
    error_format(&proposal->err, ERR_INVALID_COMMIT,
                 "the staged file %s does not exist in %s/" LOG_FOLDER "/_staged_commits",
                 proposal->file_name, proposal->table);
    refuse(proposal);
}

static void submit(void *context)
{
    struct proposal *proposal = context;
    /* The proposal may be gone by the time that the intake returns. */
    CLEANUP(buf_done) struct buf bytes = buf_move(&proposal->bytes);
    /* Each commit has a txnId of its own, so the same bytes are the same commit. */
    const struct put_request request = {.front = FRONT_UNITY,
                                        .principal = proposal->principal,
                                        .table = proposal->table,
                                        .version = proposal->version,
                                        .token = proposal->file_name,
                                        .accept_identical = true,
                                        .by_catalog = true};

    if (proposal->result == 0)
        intake_put(proposal->services, &request, &bytes, finish, proposal);
    else if (proposal->err.kind == ERR_NOT_FOUND)
        intake_recall(proposal->services, &request, recalled, proposal);
    else
        refuse(proposal);
}

static int admit(struct proposal *proposal, struct error *err)
{
    const struct services *services = proposal->services;
    const struct table *table = catalog_at(services->catalog, proposal->table);

    if (storages_find(services->storages, proposal->table, &proposal->storage, err) < 0 ||
        authorize(services, proposal->principal, VERB_WRITE, proposal->table, err) < 0)
        return -1;
    if (!table || !table->managed)
        return error_set(err, ERR_INVALID_COMMIT,
                         "%s is not a managed table, so it takes no staged commit",
                         proposal->table);
    return managed_check_staged_name(proposal->file_name, proposal->version, err);
}

void staged_commit(const struct services *services, const struct staged_request *request,
                   commit_done_fn *done, void *context)
{
    struct proposal *proposal = xmalloc(sizeof(*proposal));

    *proposal = (struct proposal){
        .services = services,
        .principal = request->principal,
        .table = xstrdup(request->table),
        .version = request->version,
        .file_name = xstrdup(request->file_name ? request->file_name : ""),
        .done = done,
        .context = context,
    };
    if (admit(proposal, &proposal->err) < 0)
        refuse(proposal);
    else
        lane_run(proposal->storage->commit_lane, fetch, submit, proposal);
}
