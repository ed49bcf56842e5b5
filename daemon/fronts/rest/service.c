/* The routes about the daemon itself and its storages. */
#include "daemon/commit/sequencer.h"
#include "daemon/embedded.h"
#include "daemon/fronts/rest/job_reply.h"
#include "daemon/fronts/rest/routes.h"
#include "daemon/mirror/mirror.h"
#include "daemon/service/reloader.h"
#include "lib/clock.h"

int get_index(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 200,
                      json_pack("{ss ss}", "service", "deltad", "openapi", "/openapi.yaml"));
}

int get_health(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 200, json_pack("{ss}", "status", "ok"));
}

int get_readiness(struct front_call *call, struct error *err)
{
    if (storages_check_ready(call->services->storages, err) < 0)
        return -1;
    return get_health(call, err);
}

int get_openapi(struct front_call *call, UNUSED struct error *err)
{
    buf_puts(&call->reply, embedded_openapi);
    return call_reply_buffer(call, "application/yaml");
}

static json_t *describe_storage(const struct services *services, const struct storage *storage)
{
    struct owner_status status = owner_status(storage->owner);
    bool has_problem = status.ownership != OWNERSHIP_OWNED ||
                       mirrors_check_whole(services->mirrors, storage, &status.problem) < 0;

    return json_pack("{ss ss ss? ss? ss ss ss?}", "name", storage->config->name, "url",
                     storage->config->url, "endpoint", storage->config->s3.endpoint, "region",
                     storage->config->s3.region, "state", ownership_name(status.ownership),
                     "conditional_put",
                     status.probed ? store_condition_name(status.condition) : "unknown", "problem",
                     has_problem ? status.problem.message : NULL);
}

static json_t *describe_commits(const struct sequencer_stats *stats)
{
    return json_pack("{sI sI sI sI sI sI}", "versions", (json_int_t)stats->versions, "acknowledged",
                     (json_int_t)stats->acknowledged, "conflicts", (json_int_t)stats->conflicts,
                     "bypassed", (json_int_t)stats->bypassed, "queued", (json_int_t)stats->queued,
                     "pending_claims", (json_int_t)stats->pending_claims);
}

/* Null before the first, and for all but an admin of everything: it names principals and files. */
static json_t *describe_reload(const struct front_call *call)
{
    const struct reload_outcome *outcome = reloader_outcome(call->services->reloader);
    struct error denial;

    if (outcome->count == 0 || authorize_name(call->principal, VERB_ADMIN, NULL, &denial) < 0)
        return json_null();
    json_t *keys = json_array();
    for (size_t i = 0; i < outcome->restart_keys.count; i++)
        json_array_append_new(keys, json_string(outcome->restart_keys.items[i]));
    return json_pack("{sI sI ss? so}", "count", (json_int_t)outcome->count, "at",
                     (json_int_t)outcome->at_ms, "error", outcome->failure, "needs_restart", keys);
}

int get_status(struct front_call *call, struct error *err)
{
    const struct services *services = call->services;
    const struct config *config = services->config;
    json_t *storages = json_array();
    json_int_t tables = count_readable_tables(call);

    for (size_t i = 0; i < services->storages->count; i++) {
        const struct storage *storage = &services->storages->items[i];
        if (authorize(services, call->principal, VERB_READ, storage->config->url, err) == 0)
            json_array_append_new(storages, describe_storage(services, storage));
    }
    return call_reply(call, 200,
                      json_pack("{ss ss? si sb sI sI so so so so}", "version", DELTAD_VERSION,
                                "principal", call->principal->secret ? call->principal->name : NULL,
                                "gateway_port", (int)services->gateway_port, "tls",
                                config->tls_cert != NULL, "uptime_seconds",
                                (json_int_t)(clock_steady_ms() - services->started_ms) / 1000,
                                "tables", tables, "storages", storages, "commits",
                                describe_commits(sequencer_stats(services->sequencer)), "jobs",
                                describe_job_counts(call), "reload", describe_reload(call)));
}

int call_find_storage(struct front_call *call, struct error *err)
{
    const struct storages *storages = call->services->storages;

    for (size_t i = 0; i < storages->count; i++)
        if (text_equal(storages->items[i].config->name, call->name))
            call->storage = &storages->items[i];
    if (!call->storage)
        return error_set(err, ERR_NOT_FOUND, "there is no [storage %.200s] in the configuration",
                         call->name);
    return authorize(call->services, call->principal, VERB_ADMIN, call->storage->config->url, err);
}

static int take_over(struct front_call *call, struct error *err)
{
    return owner_take_over(call->storage->owner, err);
}

static int reply_storage(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 202, describe_storage(call->services, call->storage));
}

int post_takeover(struct front_call *call, struct error *err)
{
    if (call_find_storage(call, err) < 0)
        return -1;
    return call_offload(call, take_over, reply_storage, err);
}
