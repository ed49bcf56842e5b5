#include "daemon/maintenance/jobs/relay.h"

#include <string.h>

#include "daemon/catalog/catalog.h"
#include "daemon/commit/intake.h"
#include "daemon/maintenance/jobs/internal.h"
#include "lib/clock.h"
#include "lib/random.h"

#define ASK_AGAIN_MS 250
/* An unknown outcome is asked after for so many times `store_timeout`. */
#define DOUBT_TIMEOUTS_MAX 6
#define ID_LENGTH (sizeof(struct uuid_text) - 1)

/* One request. It is the loop's during an errand, and otherwise the thread's. */
struct relay {
    struct attempt *attempt;
    const struct attempt_order *order;
    const struct message *request;
    char *token;
    struct digest digest;
    const struct digest *content; /* `digest`, if the worker sent one */
    struct buf bytes;
    struct log_anchor plan;
    struct text_list keys;

    int64_t version;
    struct error err; /* no kind after a success */
};

static void relay_done(struct relay *relay)
{
    free(relay->token);
    buf_done(&relay->bytes);
    text_list_done(&relay->keys);
}

static void answered(void *context, const struct commit_answer *answer)
{
    struct relay *relay = context;

    if (answer->err)
        relay->err = *answer->err;
    else
        relay->version = answer->version;
    attempt_errand_done(relay->attempt);
}

/* Ends the errand if the job has lost its table. */
static bool admit(struct relay *relay)
{
    const struct attempt_order *order = relay->order;

    if (!order->durable || job_check_table(order->services, order->job, &relay->err) == 0)
        return true;
    attempt_errand_done(relay->attempt);
    return false;
}

static void submit_commit(void *context)
{
    struct relay *relay = context;
    const struct commit_request request = {
        .front = relay->order->durable ? FRONT_MAINTENANCE : FRONT_REST,
        .principal = relay->order->principal,
        .table = relay->order->job->location,
        .idempotency_key = relay->token,
        .content = relay->content,
        .from_worker = true,
    };

    if (admit(relay))
        intake_commit(relay->order->services, &request, &relay->bytes, answered, relay);
}

static void submit_put(void *context)
{
    struct relay *relay = context;
    struct put_request request = {
        .front = relay->order->durable ? FRONT_MAINTENANCE : FRONT_REST,
        .principal = relay->order->principal,
        .table = relay->order->job->location,
        .token = relay->token,
        .content = relay->content,
        .accept_identical = true,
        .by_catalog = true,
        .token_in_log = relay->content != NULL,
        .name = relay->order->job->table,
    };

    message_value(relay->request, 3, &request.version, sizeof(request.version));
    if (admit(relay))
        intake_put(relay->order->services, &request, &relay->bytes, answered, relay);
}

static int run_errand(struct relay *relay, lane_fn *errand)
{
    relay->err.kind = NULL;
    attempt_run_errand(relay->attempt, errand, relay);
    return relay->err.kind ? -1 : 0;
}

/* Once an outcome has been unknown, only success settles it: a later refusal may have been made
 * without a look at what the first request did. */
static int publish(struct relay *relay, lane_fn *submit)
{
    const struct buf *bytes = &relay->request->parts[0];
    const char *key = relay->request->parts[1].data;
    int64_t deadline_ms =
        clock_steady_ms() + DOUBT_TIMEOUTS_MAX * relay->order->services->config->store_timeout_ms;
    struct error doubt = {0};

    relay->token =
        key ? xstrdup(key) : xasprintf("job-%s-%s", relay->order->job->id, random_uuid().text);
    if (message_value(relay->request, 2, &relay->digest, sizeof(relay->digest)))
        relay->content = &relay->digest;
    do {
        buf_truncate(&relay->bytes, 0);
        buf_append(&relay->bytes, buf_text(bytes), bytes->length);
        if (run_errand(relay, submit) == 0)
            return 0;
        if (relay->err.kind == ERR_COMMIT_OUTCOME_UNKNOWN)
            doubt = relay->err;
    } while (doubt.kind && error_may_pass(&relay->err) && clock_steady_ms() < deadline_ms &&
             attempt_pause(relay->attempt, ASK_AGAIN_MS));
    if (doubt.kind)
        relay->err = doubt;
    return -1;
}

static void check_open(void *context)
{
    struct relay *relay = context;
    const char *location = relay->order->job->location;
    const struct table *table = catalog_at(relay->order->services->catalog, location);

    if (!admit(relay))
        return;
    if (table)
        table_check_open(table, &relay->err);
    attempt_errand_done(relay->attempt);
}

static int permit(struct relay *relay)
{
    enum store_condition condition;

    if (owner_permit(relay->order->storage->owner, &condition, &relay->err) < 0)
        return -1;
    return run_errand(relay, check_open);
}

static bool names_open_job(const struct jobs *jobs, const char *key)
{
    size_t length = strlen(key);
    struct uuid_text id = {0};

    for (size_t at = 0; at + ID_LENGTH <= length; at++) {
        if (key[at + 8] != '-' || key[at + 13] != '-' || key[at + 18] != '-')
            continue;
        memcpy(id.text, key + at, ID_LENGTH);
        const struct job_entry *entry = map_get(&jobs->by_id, id.text);
        if (entry && entry->stage != STAGE_ENDED)
            return true;
    }
    return false;
}

static void submit_condemnation(void *context)
{
    struct relay *relay = context;
    const struct services *services = relay->order->services;
    struct text_list *keys = &relay->keys;
    size_t kept = 0;

    for (size_t i = 0; i < keys->count; i++) {
        if (names_open_job(services->jobs, keys->items[i]))
            free(keys->items[i]);
        else
            keys->items[kept++] = keys->items[i];
    }
    keys->count = kept;
    if (admit(relay))
        intake_condemn(services, relay->order->job->location, &relay->plan, keys, answered, relay);
}

static int condemn(struct relay *relay)
{
    text_list_unpack(&relay->request->parts[0], &relay->keys);
    if (!(relay->order->job->type->traits & TASK_DELETES) || relay->keys.count > CONDEMN_KEYS_MAX ||
        !message_value(relay->request, 1, &relay->plan, sizeof(relay->plan)))
        return error_set(&relay->err, ERR_INTERNAL, "the worker may not ask to delete that");
    if (permit(relay) < 0)
        return -1;
    return run_errand(relay, submit_condemnation);
}

static int serve(struct relay *relay)
{
    if (relay->order->job->type->traits & TASK_READ_ONLY)
        return error_set(&relay->err, ERR_INTERNAL, "a job that only reads asked to write");
    switch (relay->request->kind) {
    case MESSAGE_COMMIT:
        return publish(relay, submit_commit);
    case MESSAGE_PUT:
        return publish(relay, submit_put);
    case MESSAGE_CONDEMN:
        return condemn(relay);
    case MESSAGE_PERMIT:
        return permit(relay);
    default:
        return error_set(&relay->err, ERR_INTERNAL, "the worker sent an unknown request");
    }
}

int relay_worker_request(struct attempt *attempt, const struct message *request, int socket)
{
    CLEANUP(relay_done) struct relay relay = {attempt, &attempt->order, .request = request};
    CLEANUP(buf_done) struct buf keys = {0};

    if (serve(&relay) < 0)
        return wire_send_error(socket, &relay.err);
    text_list_pack(&relay.keys, &keys);
    return wire_send(socket, &(struct outgoing){MESSAGE_GRANTED,
                                                {PART_VALUE(relay.version), part_of_buf(&keys)}});
}
