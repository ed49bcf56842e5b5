#include "daemon/daemon.h"

#include <signal.h>
#include <string.h>

#include "daemon/audit/audit.h"
#include "daemon/catalog/catalog.h"
#include "daemon/catalog/reader.h"
#include "daemon/catalog/watch.h"
#include "daemon/commit/live_host.h"
#include "daemon/commit/sequencer.h"
#include "daemon/fronts/gateway/gateway.h"
#include "daemon/fronts/iceberg/exports.h"
#include "daemon/fronts/rest/rest.h"
#include "daemon/fronts/unity/memos.h"
#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/maintenance/schedule/scheduler.h"
#include "daemon/metrics/metrics.h"
#include "daemon/metrics/webhook.h"
#include "daemon/mirror/mirror.h"
#include "daemon/service/notifier.h"
#include "daemon/service/reloader.h"
#include "daemon/service/sockets.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"
#include "lib/log.h"

/* Each may hold a parsed request of some hundred megabytes. */
#define PARSE_THREADS_MAX 4
#define DRAIN_MS_MAX 10000
/* For a request or a reply that is on its way. */
#define GRACE_MS 1000

static const int stop_signals[] = {SIGTERM, SIGINT};

struct daemon {
    uv_loop_t loop;
    struct state *state;
    struct services services;
    struct live_host host;
    struct gateway *gateway;
    struct inherited_sockets inherited;
    struct notifier *notifier;
    struct http_server *api;
    struct http_server *s3;
    struct tls_identity *identity; /* NULL without TLS */
    uv_signal_t signals[ARRAY_LEN(stop_signals)];
    uv_signal_t hangup;
};

/* `inherited` is a socket to use in place of `address`, or -1. Returns the port. */
static int start_server(struct daemon *daemon, const char *what, int inherited,
                        const struct listen_address *address, struct http_front front,
                        struct http_server **ret_server, struct error *err)
{
    int listener = inherited >= 0 ? inherited : http_listen(address->host, address->port, err);

    if (listener < 0 ||
        http_server_start(&daemon->loop, listener, daemon->identity, &front, ret_server, err) < 0)
        return error_wrap(err, "the %s", what);

    struct listen_address bound = socket_address(listener);
    const char *host = inherited >= 0 ? bound.host : address->host;
    bool ipv6 = strchr(host, ':') != NULL;

    if (inherited >= 0 && (bound.port != address->port || !text_equal(host, address->host)))
        log_warning("the %s has an inherited socket, so its configured %s port %u is not used",
                    what, address->host, address->port);
    log_info("the %s is at %s://%s%s%s:%u", what, daemon->identity ? "https" : "http",
             ipv6 ? "[" : "", host, ipv6 ? "]" : "", bound.port);
    free(bound.host);
    return (int)bound.port;
}

static void reload_began(void *context)
{
    notifier_reloading(((struct daemon *)context)->notifier);
}

static void reload_ended(void *context, struct tls_identity *identity)
{
    struct daemon *daemon = context;

    if (identity) {
        tls_identity_release(daemon->identity);
        daemon->identity = tls_identity_hold(identity);
        http_server_set_identity(daemon->api, identity);
        http_server_set_identity(daemon->s3, identity);
    }
    notifier_reloaded(daemon->notifier);
}

static int start(struct daemon *daemon, const struct config *config, struct error *err)
{
    struct services *services = &daemon->services;
    uv_loop_t *loop = &daemon->loop;

    log_set_format(config->log_format);
    *services = (struct services){
        .loop = loop,
        .config = config,
        .cache = cache_new(config->cache_bytes),
        .readers = readers_new(services),
        .memos = memos_new(),
        .exports = exports_new(services),
        .watches = watches_new(services),
        .metrics = metrics_new(),
        .webhook = webhook_new(loop, &config->webhook),
        .parse_lane = lane_new(loop, PARSE_THREADS_MAX, 0),
        .started_ms = clock_steady_ms(),
    };
    if (config->tls_cert &&
        tls_identity_load(config->tls_cert, config->tls_key, &daemon->identity, err) < 0)
        return -1;
    if (state_open(config->data_dir, &daemon->state, err) < 0 ||
        catalog_open(loop, daemon->state, config->maintenance.drop_retention_ms, &services->catalog,
                     err) < 0 ||
        storages_open(loop, config, state_daemon_id(daemon->state), &services->storages, err) < 0)
        return -1;
    services->audit = audit_new(loop, daemon->state);
    services->mirrors = mirrors_new(services);
    live_host_init(&daemon->host, services, state_journal(daemon->state));
    if (jobs_open(services, &services->jobs, err) < 0 ||
        sequencer_open(&daemon->host.host, &services->sequencer, err) < 0 ||
        scheduler_open(services, &services->scheduler, err) < 0)
        return -1;
    daemon->gateway = gateway_new(services);

    if (start_server(daemon, "API", daemon->inherited.api, &config->listen, rest_front(services),
                     &daemon->api, err) < 0)
        return -1;
    int port = start_server(daemon, "S3 gateway", daemon->inherited.s3, &config->s3_listen,
                            gateway_front(daemon->gateway), &daemon->s3, err);
    if (port < 0)
        return -1;
    services->gateway_port = (unsigned)port;
    storages_check_first(services->storages);
    return 0;
}

static bool has_requests(const struct daemon *daemon)
{
    return http_server_busy(daemon->api) > 0 || http_server_busy(daemon->s3) > 0;
}

static bool has_connections(const struct daemon *daemon)
{
    return http_server_connections(daemon->api) > 0 || http_server_connections(daemon->s3) > 0;
}

static bool has_commits(const struct daemon *daemon)
{
    const struct services *services = &daemon->services;

    return has_requests(daemon) &&
           (sequencer_stats(services->sequencer)->queued > 0 || storages_busy(services->storages));
}

static bool has_work(const struct daemon *daemon)
{
    const struct services *services = &daemon->services;

    return lane_pending(services->parse_lane) > 0 || webhook_busy(services->webhook) ||
           (services->reloader && reloader_busy(services->reloader)) ||
           (services->audit && audit_busy(services->audit)) ||
           (services->scheduler && scheduler_busy(services->scheduler)) ||
           (services->jobs && jobs_busy(services->jobs)) ||
           (services->mirrors && mirrors_busy(services->mirrors)) ||
           (services->catalog && catalog_busy(services->catalog)) ||
           (services->storages && storages_busy(services->storages));
}

static void run_while(struct daemon *daemon, bool (*busy)(const struct daemon *),
                      int64_t deadline_ms)
{
    for (;;) {
        uv_run(&daemon->loop, UV_RUN_NOWAIT);
        if (!busy(daemon) || clock_steady_ms() >= deadline_ms)
            return;
        clock_sleep_ms(1);
    }
}

/* Takes apart whatever start() put together. */
static void stop(struct daemon *daemon)
{
    struct services *services = &daemon->services;

    http_server_free(daemon->api);
    http_server_free(daemon->s3);
    if (services->scheduler)
        scheduler_stop(services->scheduler);
    if (services->jobs)
        jobs_stop(services->jobs);
    webhook_stop(services->webhook);
    if (services->sequencer)
        sequencer_stop(services->sequencer);
    if (services->mirrors)
        mirrors_stop(services->mirrors);
    if (services->storages)
        storages_stop(services->storages);
    run_while(daemon, has_work, INT64_MAX);
    gateway_free(daemon->gateway);
    run_while(daemon, has_work, INT64_MAX);

    notifier_free(daemon->notifier);
    audit_free(TAKE(services->audit));
    live_host_done(&daemon->host);
    scheduler_free(services->scheduler);
    jobs_free(services->jobs);
    watches_free(services->watches);
    readers_free(services->readers);
    exports_free(services->exports);
    memos_free(services->memos);
    sequencer_free(services->sequencer);
    mirrors_free(services->mirrors);
    storages_free(services->storages);
    catalog_free(services->catalog);
    webhook_free(services->webhook);
    metrics_free(services->metrics);
    cache_free(services->cache);
    lane_free(services->parse_lane);
    state_close(daemon->state);
    tls_identity_release(daemon->identity);
    reloader_free(services->reloader);
}

static void on_stop_signal(uv_signal_t *handle, UNUSED int number)
{
    uv_stop(handle->loop);
}

static void on_hangup(uv_signal_t *handle, UNUSED int number)
{
    reloader_request(handle->data);
}

static void drain(struct daemon *daemon)
{
    struct services *services = &daemon->services;

    log_info("stopping");
    notifier_stopping(daemon->notifier);
    reloader_stop(services->reloader);
    /* Whoever connects from now on waits for the next daemon. Whoever just has is ours to serve. */
    if (daemon->inherited.api >= 0 || daemon->inherited.s3 >= 0) {
        http_server_stop_accepting(daemon->api);
        http_server_stop_accepting(daemon->s3);
        run_while(daemon, has_connections, clock_steady_ms() + GRACE_MS);
    }
    http_server_quiesce(daemon->api);
    http_server_quiesce(daemon->s3);
    jobs_quiesce(services->jobs);
    watches_stop(services->watches);
    run_while(daemon, has_requests, clock_steady_ms() + DRAIN_MS_MAX);
    /* A slow client is cut off now, but a commit gets as long as its PUT may take. */
    if (has_commits(daemon)) {
        run_while(daemon, has_commits, clock_steady_ms() + services->storages->put_life_ms);
        run_while(daemon, has_requests, clock_steady_ms() + GRACE_MS);
    }
}

static void serve(struct daemon *daemon, const struct config_overrides *overrides)
{
    const struct reload_hooks hooks = {reload_began, reload_ended, daemon};

    daemon->services.reloader = reloader_new(&daemon->services, overrides, &hooks);
    daemon->notifier = notifier_start(&daemon->services);
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_stop_signal, stop_signals[i]);
    }
    uv_signal_init(&daemon->loop, &daemon->hangup);
    daemon->hangup.data = daemon->services.reloader;
    uv_signal_start(&daemon->hangup, on_hangup, SIGHUP);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    /* Closing the handle restores the default action, which would cut the drain short. */
    uv_close((uv_handle_t *)&daemon->hangup, NULL);
    signal(SIGHUP, SIG_IGN);
    /* A second signal ends the process at once, which is as safe as a crash. */
    for (size_t i = 0; i < ARRAY_LEN(stop_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    drain(daemon);
}

int daemon_run(const struct config *config, const struct config_overrides *overrides,
               struct error *err)
{
    struct daemon daemon = {0};

    if (sockets_inherit(config, &daemon.inherited, err) < 0)
        return -1;
    int code = uv_loop_init(&daemon.loop);
    if (code < 0)
        return error_set(err, ERR_INTERNAL, "starting the event loop: %s", uv_strerror(code));
    int result = start(&daemon, config, err);
    if (result == 0)
        serve(&daemon, overrides);
    stop(&daemon);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    return result;
}
