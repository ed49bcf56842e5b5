#include "daemon/metrics/webhook.h"

#include <ctype.h>
#include <sys/queue.h>

#include "lib/lane.h"
#include "lib/log.h"
#include "lib/store/transport.h"

#define WAITING_NOTICES_MAX 100
#define ATTEMPTS_MAX 5
/* The first pause is the timeout divided by this; each later one is longer. */
#define FIRST_RETRY_DIVISOR 10
#define RETRY_GROWTH 3

struct notice {
    STAILQ_ENTRY(notice) link;
    char *job_id;
    struct buf body;
    unsigned attempts;
    /* Of the last attempt. */
    CURLcode result;
    long status;
};

struct webhook {
    struct webhook_config config;
    struct lane *lane;
    uv_timer_t timer;
    struct notice *current; /* on the lane, or waiting for the timer */
    STAILQ_HEAD(, notice) waiting;
    size_t waiting_count;
    struct webhook_stats stats;
    _Atomic bool stopped;
};

static void attempt(struct webhook *webhook);

struct webhook *webhook_new(uv_loop_t *loop, const struct webhook_config *config)
{
    struct webhook *webhook = xcalloc(1, sizeof(*webhook));

    webhook->config = (struct webhook_config){.url = xstrdup(config->url),
                                              .ca_file = xstrdup(config->ca_file),
                                              .timeout_ms = config->timeout_ms};
    webhook->lane = lane_new(loop, 1, 0);
    STAILQ_INIT(&webhook->waiting);
    uv_timer_init(loop, &webhook->timer);
    webhook->timer.data = webhook;
    return webhook;
}

static size_t discard(UNUSED char *data, size_t size, size_t count, UNUSED void *context)
{
    return size * count;
}

static int is_stopped(void *context, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
                      UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    return ((struct webhook *)context)->stopped;
}

/* Not channel_exchange(), whose messages may name the host. */
static void post(void *context)
{
    struct webhook *webhook = context;
    const struct webhook_config *config = &webhook->config;
    struct notice *notice = webhook->current;
    CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
    CLEANUP(channel_freep) struct channel *channel = channel_new();
    CURL *curl = channel->curl;
    struct error never;

    transport_add_header(&headers, "Content-Type", "application/json", &never);
    transport_configure(curl, "POST", config->url, config->ca_file, config->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 0L);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buf_text(&notice->body));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopped);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, webhook);
    notice->result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &notice->status);
}

static void notice_free(struct notice *notice)
{
    free(notice->job_id);
    buf_done(&notice->body);
    free(notice);
}

static void drop(struct webhook *webhook, struct notice *notice, const char *reason)
{
    log_warning("the webhook was not told of job %s: %s", notice->job_id, reason);
    webhook->stats.dropped++;
    notice_free(notice);
}

static struct notice *take_waiting(struct webhook *webhook)
{
    struct notice *notice = STAILQ_FIRST(&webhook->waiting);

    if (notice) {
        STAILQ_REMOVE_HEAD(&webhook->waiting, link);
        webhook->waiting_count--;
    }
    return notice;
}

static void send_next(struct webhook *webhook)
{
    if (!webhook->current && (webhook->current = take_waiting(webhook)))
        attempt(webhook);
}

static void retry(uv_timer_t *timer)
{
    attempt(timer->data);
}

static uint64_t pause_ms(const struct webhook *webhook)
{
    uint64_t pause = (uint64_t)webhook->config.timeout_ms / FIRST_RETRY_DIVISOR;

    for (unsigned i = 1; i < webhook->current->attempts; i++)
        pause *= RETRY_GROWTH;
    return pause;
}

static void posted(void *context)
{
    struct webhook *webhook = context;
    const struct notice *notice = webhook->current;
    long status = notice->status;
    bool may_pass = status < 200 || status == 408 || status == 429 || status >= 500;

    if (status / 100 == 2) {
        webhook->stats.delivered++;
        notice_free(TAKE(webhook->current));
    } else if (webhook->stopped) {
        drop(webhook, TAKE(webhook->current), "deltad is stopping");
    } else if (may_pass && notice->attempts < ATTEMPTS_MAX) {
        uv_timer_start(&webhook->timer, retry, pause_ms(webhook), 0);
    } else {
        CLEANUP(freep)
        char *reason = status >= 200 ? xasprintf("it answered %ld", status)
                                     : xstrdup(curl_easy_strerror(notice->result));
        drop(webhook, TAKE(webhook->current), reason);
    }
    send_next(webhook);
}

static void attempt(struct webhook *webhook)
{
    webhook->current->attempts++;
    lane_run(webhook->lane, post, posted, webhook);
}

/* As a span of code, in which a chat tool finds no mention, link or markup. */
static void append_quoted(struct buf *out, const char *text)
{
    buf_putc(out, '`');
    for (const char *at = text; *at; at++) {
        if (*at == '&' || *at == '<' || *at == '>')
            buf_puts(out, *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;");
        else if (*at == '`')
            buf_putc(out, '\'');
        else if (iscntrl((unsigned char)*at))
            buf_putc(out, ' ');
        else
            buf_putc(out, *at);
    }
    buf_putc(out, '`');
}

static struct notice *notice_new(const struct job *job)
{
    struct notice *notice = xcalloc(1, sizeof(*notice));
    CLEANUP(buf_done) struct buf text = {0};

    buf_printf(&text, "deltad: %s of ", job->type->name);
    append_quoted(&text, job->table);
    buf_printf(&text, " failed (job %s): ", job->id);
    append_quoted(&text, job->failure.message);
    json_auto_t *body = json_pack("{ss ss so}", "text", buf_text(&text), "event", "job_failed",
                                  "job", job_describe(job));
    /* A property in it may be a secret, and a `where` personal. */
    json_object_del(json_object_get(body, "job"), "request");
    json_append(&notice->body, body);
    notice->job_id = xstrdup(job->id);
    return notice;
}

void webhook_job_failed(struct webhook *webhook, const struct job *job)
{
    if (!webhook->config.url)
        return;
    struct notice *notice = notice_new(job);
    if (webhook->stopped) {
        drop(webhook, notice, "deltad is stopping");
    } else if (webhook->waiting_count == WAITING_NOTICES_MAX) {
        drop(webhook, notice, "too many notices are waiting");
    } else {
        STAILQ_INSERT_TAIL(&webhook->waiting, notice, link);
        webhook->waiting_count++;
        send_next(webhook);
    }
}

struct webhook_stats webhook_stats(const struct webhook *webhook)
{
    return webhook->stats;
}

void webhook_stop(struct webhook *webhook)
{
    webhook->stopped = true;
    uv_timer_stop(&webhook->timer);
    if (webhook->current && !webhook_busy(webhook))
        drop(webhook, TAKE(webhook->current), "deltad is stopping");
    for (struct notice *notice; (notice = take_waiting(webhook));)
        drop(webhook, notice, "deltad is stopping");
}

bool webhook_busy(const struct webhook *webhook)
{
    return lane_pending(webhook->lane) > 0;
}

static void free_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void webhook_free(struct webhook *webhook)
{
    if (!webhook)
        return;
    free(webhook->config.url);
    free(webhook->config.ca_file);
    lane_free(webhook->lane);
    uv_close((uv_handle_t *)&webhook->timer, free_closed);
}
