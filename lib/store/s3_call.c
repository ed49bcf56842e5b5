/* Sends a request until it has a final answer, its attempts are spent or its time is up. */
#include "lib/clock.h"
#include "lib/random.h"
#include "lib/store/s3_internal.h"

#define BACKOFF_MS_FIRST 50
#define BACKOFF_MS_MAX 2000
/* With the backoff, these come to at most 9 s and 1.6 s of waiting. */
#define ATTEMPTS_MAX 10
#define UNSENT_ATTEMPTS_MAX 6

/* The most recently used channel is the likeliest to have a live connection. */
static struct channel *take_channel(struct s3_store *s3)
{
    pthread_mutex_lock(&s3->channels_lock);
    struct channel *channel = s3->idle_count > 0 ? s3->idle_channels[--s3->idle_count] : NULL;
    pthread_mutex_unlock(&s3->channels_lock);
    return channel ? channel : channel_new();
}

static void return_channel(struct s3_store *s3, struct channel *channel)
{
    curl_easy_reset(channel->curl);
    pthread_mutex_lock(&s3->channels_lock);
    if (s3->idle_count < S3_IDLE_CHANNELS_MAX)
        s3->idle_channels[s3->idle_count++] = TAKE(channel);
    pthread_mutex_unlock(&s3->channels_lock);
    channel_free(channel);
}

static enum s3_verdict verdict_of(const struct error *err)
{
    return err->kind == ERR_STORE_UNAVAILABLE ? S3_TRY_AGAIN : S3_FAILED;
}

static enum s3_verdict send_once(struct s3_store *s3, const struct credentials *credentials,
                                 struct s3_store_call *call, bool *ret_sent, struct error *err)
{
    CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
    CLEANUP(buf_done) struct buf document = {0};
    struct channel *channel = take_channel(s3);
    struct buf *reply = call->object ? call->object : &document;
    size_t start = reply->length;
    struct exchange exchange = {
        .body = call->body,
        .body_length = call->body_length,
        .deadline_ms = call->deadline_ms,
        .reply = reply,
        .reply_bytes_max = call->object ? STORE_GET_BYTES_MAX : XML_BYTES_MAX,
    };
    enum s3_verdict verdict;
    bool refused = false;

    if (s3_request_sign(s3, credentials, &call->request, channel->curl, &headers, err) < 0 ||
        channel_exchange(channel, &exchange, err) < 0) {
        verdict = verdict_of(err);
    } else {
        call->status = exchange.status;
        refused = call->status >= 300 && call->status < 500;
        verdict = s3_reply_read(s3, credentials, channel, buf_text(reply) + start,
                                reply->length - start, call, err);
        store_note_answer(&s3->store, call->status, call->code);
    }
    return_channel(s3, channel);

    /* Only the last of libcurl's sends can have been answered. */
    bool answered = verdict == S3_SUCCEEDED || refused;
    call->unanswered |= exchange.sends > (answered ? 1 : 0);
    *ret_sent = exchange.sends > 0;
    if (verdict != S3_SUCCEEDED)
        buf_truncate(reply, start);
    return verdict;
}

static enum s3_verdict attempt(struct s3_store *s3, struct s3_store_call *call, bool *ret_sent,
                               struct error *err)
{
    CLEANUP(credentials_done) struct credentials credentials = {0};

    s3_store_call_done(call);
    call->status = 0;
    call->code[0] = '\0';
    if (keyring_refresh(s3->keyring, call->deadline_ms, err) < 0)
        return verdict_of(err);
    if (!keyring_copy(s3->keyring, &credentials)) {
        error_format(err, ERR_STORE_UNAVAILABLE, "the AWS credentials just expired");
        return S3_TRY_AGAIN;
    }
    enum s3_verdict verdict = send_once(s3, &credentials, call, ret_sent, err);
    if (verdict == S3_RENEW_CREDENTIALS && !keyring_doubt(s3->keyring, &credentials))
        return S3_FAILED;
    return verdict;
}

int s3_store_call_run(struct s3_store *s3, struct s3_store_call *call, struct error *err)
{
    struct digest hash = digest_of(call->body_length > 0 ? call->body : "", call->body_length);
    struct digest_text hash_text = digest_hex(&hash);
    int64_t backoff_ms = BACKOFF_MS_FIRST;
    enum s3_verdict verdict;
    unsigned attempts = 0;
    unsigned unsent = 0;
    unsigned renewals = 0;

    call->request.payload_hash = hash_text.text;
    if (call->deadline_ms == 0)
        call->deadline_ms = clock_steady_ms() + s3->timeout_ms;
    for (;; backoff_ms = MIN(backoff_ms * 2, BACKOFF_MS_MAX)) {
        int64_t pause_ms = backoff_ms / 2 + (int64_t)random_below((uint64_t)backoff_ms / 2);
        bool sent = false;

        verdict = attempt(s3, call, &sent, err);
        store_count_request(&s3->store, verdict == S3_SUCCEEDED ? NULL : err);
        attempts++;
        unsent += !sent;
        renewals += verdict == S3_RENEW_CREDENTIALS;
        if (verdict == S3_SUCCEEDED || verdict == S3_FAILED || renewals > 1 ||
            attempts == ATTEMPTS_MAX || unsent == UNSENT_ATTEMPTS_MAX ||
            clock_steady_ms() + pause_ms >= call->deadline_ms)
            break;
        clock_sleep_ms(pause_ms);
    }
    call->request.payload_hash = NULL;

    if (verdict == S3_TRY_AGAIN && attempts > 1)
        return error_wrap(err, "after %u attempts", attempts);
    return verdict == S3_SUCCEEDED ? 0 : -1;
}

void s3_store_call_done(struct s3_store_call *call)
{
    xml_free(TAKE(call->xml));
}
