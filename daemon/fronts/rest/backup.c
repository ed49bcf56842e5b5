/* The route that gives a backup of the daemon's state. */
#include "daemon/state/backup.h"

#include "daemon/fronts/rest/job_reply.h"
#include "daemon/fronts/rest/routes.h"

struct backup_call {
    struct front_call *call;
    struct state *state;
    const char *data_dir;
    int file;
};

static void make(void *context)
{
    struct backup_call *backup = context;

    backup->call->result =
        backup_make(backup->state, backup->data_dir, &backup->file, &backup->call->err);
}

static void made(void *context)
{
    CLEANUP(freep) struct backup_call *backup = context;

    if (backup->call->result < 0)
        call_fail(backup->call, &backup->call->err);
    else
        reply_file(backup->call, "application/octet-stream", backup->file);
}

int post_backup(struct front_call *call, struct error *err)
{
    const struct services *services = call->services;

    if (authorize_name(call->principal, VERB_ADMIN, NULL, err) < 0)
        return -1;

    struct backup_call *backup = xmalloc(sizeof(*backup));
    *backup = (struct backup_call){call, catalog_state(services->catalog),
                                   services->config->data_dir, -1};
    lane_run(jobs_file_lane(services->jobs), make, made, backup);
    return 0;
}
