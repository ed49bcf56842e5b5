/* Read the staged file, then put it, with its name as the token. The sequencer checks it against
 * the version before. The file stays, whether it won or lost, since its writer may compare it with
 * the log after a conflict; the cleanup job deletes it. */
#include "daemon/commit/staged.h"

#include "daemon/access.h"
#include "daemon/commit/intake.h"
#include "daemon/commit/named_file.h"
#include "daemon/storage/storage.h"
#include "proto/log_name.h"
#include "proto/managed.h"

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

    named_file_release(&proposal->reserved_bytes);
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
    char *url =
        xasprintf("%s/" LOG_FOLDER "/_staged_commits/%s", proposal->table, proposal->file_name);

    return named_file_read(proposal->storage->store, url, &proposal->bytes,
                           &proposal->reserved_bytes, err);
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
