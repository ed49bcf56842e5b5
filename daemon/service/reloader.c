/* Requests, jobs and threads hold pointers into the configuration that they began with, for any
 * length of time. So none is changed, and none is freed before the daemon ends: a reload that
 * changes a principal or a policy costs the memory of one more. */
#include "daemon/service/reloader.h"

#include <sys/stat.h>

#include "daemon/audit/audit.h"
#include "daemon/config/changes.h"
#include "daemon/maintenance/schedule/scheduler.h"
#include "lib/clock.h"
#include "lib/lane.h"
#include "lib/log.h"

struct generation {
    struct config *read;
    /* Borrows its principals and policies from `read`, and the rest from the start's. */
    struct config in_force;
    struct generation *previous;
};

/* The lane's thread has it to itself until the reading ends. */
struct reading {
    struct config *config; /* NULL if there is no file to read again */
    struct tls_identity *identity;
    bool changes_rules;
    struct text_list restart_keys;
    int result;
    struct error err;
};

struct reloader {
    struct services *services;
    const struct config_overrides *overrides;
    const struct config *started;
    struct reload_hooks hooks;
    struct lane *lane;
    struct generation *newest; /* NULL while the rules are those of the start */
    struct reading reading;
    struct reload_outcome outcome;
    bool busy, again, stopped;
};

/* A pipe has given all it had. A file that has gone is for config_load() to report. */
static bool can_read_again(const char *path)
{
    struct stat status;

    return path && (stat(path, &status) < 0 || S_ISREG(status.st_mode));
}

static int read_files(const struct reloader *reloader, struct reading *reading, struct error *err)
{
    const struct config *started = reloader->started;
    const struct config *tls = started;

    if (can_read_again(reloader->overrides->file)) {
        if (config_load(reloader->overrides, &reading->config, err) < 0 ||
            config_check_reload(reloader->services->config, reading->config, err) < 0)
            return -1;
        reading->changes_rules = !config_same_rules(
            reloader->newest ? reloader->newest->read : started, reading->config);
        config_list_restart_keys(started, reading->config, &reading->restart_keys);
        tls = reading->config;
    }
    if (started->tls_cert && tls->tls_cert)
        return tls_identity_load(tls->tls_cert, tls->tls_key, &reading->identity, err);
    return 0;
}

static void work(void *context)
{
    struct reloader *reloader = context;

    reloader->reading.result = read_files(reloader, &reloader->reading, &reloader->reading.err);
}

/* Takes ownership of `config`. */
static void put_in_force(struct reloader *reloader, struct config *config)
{
    struct generation *generation = xmalloc(sizeof(*generation));

    *generation = (struct generation){config, *reloader->started, reloader->newest};
    generation->in_force.principals = config->principals;
    generation->in_force.principal_count = config->principal_count;
    generation->in_force.policies = config->policies;
    generation->in_force.policy_count = config->policy_count;
    reloader->newest = generation;
    reloader->services->config = &generation->in_force;
    scheduler_policies_changed(reloader->services->scheduler);
}

/* A signal does not say who sent it. */
static void audit_reload(const struct reloader *reloader, const struct reading *reading)
{
    bool failed = reading->result < 0;
    json_t *detail = json_pack("{sb}", "rules_changed", !failed && reading->changes_rules);

    log_field_set(detail, "error", failed ? reading->err.message : NULL);
    audit_record(reloader->services->audit,
                 &(struct audit_event){.action = "reload",
                                       .front = "daemon",
                                       .outcome = failed ? AUDIT_FAILED : AUDIT_OK,
                                       .detail = detail});
}

static void conclude(struct reloader *reloader, struct reading *reading)
{
    struct reload_outcome *outcome = &reloader->outcome;

    outcome->count++;
    outcome->at_ms = clock_wall_ms();
    free(TAKE(outcome->failure));
    if (reading->result < 0) {
        outcome->failure = xstrdup(reading->err.message);
        log_error("the reload failed, so nothing has changed: %s", outcome->failure);
        return;
    }
    if (reading->changes_rules)
        put_in_force(reloader, TAKE(reading->config));
    text_list_done(&outcome->restart_keys);
    outcome->restart_keys = reading->restart_keys;
    reading->restart_keys = (struct text_list){0};
    log_info("reloaded %s principals and policies%s", reading->changes_rules ? "new" : "the same",
             reading->identity ? ", and the TLS certificate" : "");
    for (size_t i = 0; i < outcome->restart_keys.count; i++)
        log_warning("the change of %s needs a restart", outcome->restart_keys.items[i]);
}

static void finish(void *context)
{
    struct reloader *reloader = context;
    struct reading *reading = &reloader->reading;

    if (!reloader->stopped) {
        conclude(reloader, reading);
        audit_reload(reloader, reading);
        reloader->hooks.ended(reloader->hooks.context, reading->identity);
    }
    config_free(reading->config);
    tls_identity_release(reading->identity);
    text_list_done(&reading->restart_keys);
    *reading = (struct reading){0};
    reloader->busy = false;
    if (reloader->again)
        reloader_request(reloader);
}

struct reloader *reloader_new(struct services *services, const struct config_overrides *overrides,
                              const struct reload_hooks *hooks)
{
    struct reloader *reloader = xmalloc(sizeof(*reloader));

    *reloader = (struct reloader){.services = services,
                                  .overrides = overrides,
                                  .started = services->config,
                                  .hooks = *hooks,
                                  .lane = lane_new(services->loop, 1, 0)};
    return reloader;
}

void reloader_request(struct reloader *reloader)
{
    reloader->again = reloader->busy;
    if (reloader->busy || reloader->stopped)
        return;
    reloader->busy = true;
    reloader->hooks.began(reloader->hooks.context);
    lane_run(reloader->lane, work, finish, reloader);
}

const struct reload_outcome *reloader_outcome(const struct reloader *reloader)
{
    return &reloader->outcome;
}

void reloader_stop(struct reloader *reloader)
{
    reloader->stopped = true;
}

bool reloader_busy(const struct reloader *reloader)
{
    return reloader->busy;
}

void reloader_free(struct reloader *reloader)
{
    if (!reloader)
        return;
    reloader->services->config = reloader->started;
    for (struct generation *generation; (generation = reloader->newest);) {
        reloader->newest = generation->previous;
        config_free(generation->read);
        free(generation);
    }
    lane_free(reloader->lane);
    free(reloader->outcome.failure);
    text_list_done(&reloader->outcome.restart_keys);
    free(reloader);
}
