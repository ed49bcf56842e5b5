/* A long result goes from its file to the client piece by piece, and is never parsed. */
#include "daemon/fronts/rest/job_reply.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "daemon/fronts/pieces.h"
#include "daemon/maintenance/jobs/folders.h"

#define READ_BYTES (256 * KIB)

struct file_reply {
    struct front_call *call;
    unsigned status;
    char *path; /* of a result, which is yet to be opened */
    int file;
    struct buf opening; /* sent before the file */
    const char *ending; /* and after it */
};

static void file_reply_free(void *context)
{
    struct file_reply *reply = context;

    if (reply->file >= 0)
        close(reply->file);
    buf_done(&reply->opening);
    free(reply->path);
    free(reply);
}

static enum piece_result read_piece(UNUSED struct front_call *call, void *context, struct buf *out)
{
    struct file_reply *reply = context;

    buf_append(out, reply->opening.data, reply->opening.length);
    buf_done(&reply->opening);
    ssize_t length = read(reply->file, buf_reserve(out, READ_BYTES), READ_BYTES);
    if (length < 0)
        return PIECE_FAILED;
    buf_commit(out, (size_t)length);
    if (length > 0)
        return PIECE_MORE;
    buf_puts(out, reply->ending);
    return PIECE_LAST;
}

static void send_file(struct file_reply *reply, const char *content_type)
{
    call_reply_pieces_on(reply->call, jobs_file_lane(reply->call->services->jobs), reply->status,
                         content_type, &(struct piece_maker){read_piece, file_reply_free, reply});
}

void reply_file(struct front_call *call, const char *content_type, int file)
{
    struct file_reply *reply = xmalloc(sizeof(*reply));

    *reply = (struct file_reply){.call = call, .status = 200, .file = file, .ending = ""};
    send_file(reply, content_type);
}

static void open_result(void *context)
{
    struct file_reply *reply = context;

    reply->file = open(reply->path, O_RDONLY | O_CLOEXEC);
}

/* The call's `json` is the job with its summary. */
static void result_opened(void *context)
{
    struct file_reply *reply = context;
    struct front_call *call = reply->call;

    /* It has been pruned, and the summary is what is left. */
    if (reply->file < 0) {
        call_reply(call, reply->status, TAKE(call->json));
        file_reply_free(reply);
        return;
    }
    json_object_del(call->json, "result");
    json_append(&reply->opening, call->json);
    buf_truncate(&reply->opening, reply->opening.length - strlen("}"));
    buf_puts(&reply->opening, ",\"result\":");
    call->answer = call->json;
    send_file(reply, "application/json");
}

void reply_job(struct front_call *call, unsigned status, const struct job *job)
{
    if (!job->has_result_file) {
        call_reply(call, status, job_describe(job));
        return;
    }
    struct file_reply *reply = xmalloc(sizeof(*reply));
    *reply = (struct file_reply){
        .call = call,
        .status = status,
        .path = result_path(call->services->config->data_dir, job->id),
        .ending = "}\n",
    };
    json_decref(call->json);
    call->json = job_describe(job);
    lane_run(jobs_file_lane(call->services->jobs), open_result, result_opened, reply);
}

void reply_submitted(void *call, const struct job *job, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        reply_job(call, 202, job);
}
