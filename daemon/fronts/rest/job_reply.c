/* A long result goes from its file to the client piece by piece, and is never parsed. */
#include "daemon/fronts/rest/job_reply.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "daemon/maintenance/jobs/folders.h"

#define PIECE_BYTES (256 * KIB)

/* The call's `json` is the job with its summary, and its `reply` the piece being sent. */
struct result_stream {
    struct front_call *call;
    unsigned status;
    char *path;
    const char *ending; /* sent after the file */
    size_t sent;
    bool reading;
    bool closed;

    /* A thread's while `reading`, as is the piece. */
    int file;
    ssize_t last_read;
};

static void stream_free(struct result_stream *stream)
{
    if (stream->file >= 0)
        close(stream->file);
    free(stream->path);
    free(stream);
}

static void read_piece(void *context)
{
    struct result_stream *stream = context;
    struct buf *piece = &stream->call->reply;

    buf_truncate(piece, 0);
    stream->last_read = read(stream->file, buf_reserve(piece, PIECE_BYTES), PIECE_BYTES);
    buf_commit(piece, (size_t)MAX(stream->last_read, 0));
    if (stream->last_read == 0)
        buf_puts(piece, stream->ending);
}

static void close_result(void *context)
{
    struct result_stream *stream = context;

    stream->closed = true;
    if (!stream->reading) {
        call_free(stream->call);
        stream_free(stream);
    }
}

static void piece_read(void *context)
{
    struct result_stream *stream = context;

    stream->reading = false;
    stream->sent = 0;
    if (stream->closed)
        close_result(stream);
    else
        http_resume_reply(stream->call->exchange);
}

static ssize_t read_result(void *context, char *out, size_t capacity)
{
    struct result_stream *stream = context;
    const struct buf *piece = &stream->call->reply;

    if (stream->reading)
        return HTTP_STREAM_WAIT;
    if (stream->sent < piece->length) {
        size_t length = MIN(capacity, piece->length - stream->sent);
        memcpy(out, piece->data + stream->sent, length);
        stream->sent += length;
        return (ssize_t)length;
    }
    if (stream->last_read <= 0)
        return stream->last_read == 0 ? HTTP_STREAM_END : HTTP_STREAM_ABORT;
    stream->reading = true;
    lane_run(jobs_file_lane(stream->call->services->jobs), read_piece, piece_read, stream);
    return HTTP_STREAM_WAIT;
}

static void open_result(void *context)
{
    struct result_stream *stream = context;

    stream->file = open(stream->path, O_RDONLY | O_CLOEXEC);
}

static void result_opened(void *context)
{
    struct result_stream *stream = context;
    struct front_call *call = stream->call;

    /* It has been pruned, and the summary is what is left. */
    if (stream->file < 0) {
        call_reply(call, stream->status, TAKE(call->json));
        stream_free(stream);
        return;
    }
    json_object_del(call->json, "result");
    json_append(&call->reply, call->json);
    buf_truncate(&call->reply, call->reply.length - strlen("}"));
    buf_puts(&call->reply, ",\"result\":");
    stream->last_read = (ssize_t)call->reply.length;
    call->answer = call->json;
    http_reply_stream(call->exchange, stream->status, "application/json", -1,
                      &(struct http_source){read_result, close_result, stream});
}

void reply_file(struct front_call *call, const char *content_type, int file)
{
    struct result_stream *stream = xmalloc(sizeof(*stream));

    *stream = (struct result_stream){.call = call, .ending = "", .file = file, .last_read = 1};
    http_reply_stream(call->exchange, 200, content_type, -1,
                      &(struct http_source){read_result, close_result, stream});
}

void reply_job(struct front_call *call, unsigned status, const struct job *job)
{
    if (!job->has_result_file) {
        call_reply(call, status, job_describe(job));
        return;
    }
    struct result_stream *stream = xmalloc(sizeof(*stream));
    *stream = (struct result_stream){
        .call = call,
        .status = status,
        .ending = "}\n",
        .path = result_path(call->services->config->data_dir, job->id),
    };
    json_decref(call->json);
    call->json = job_describe(job);
    lane_run(jobs_file_lane(call->services->jobs), open_result, result_opened, stream);
}
