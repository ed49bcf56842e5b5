/* Commands about the daemon and its storages. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/send.h"
#include "lib/clock.h"

#define TAKEOVER_POLL_MS 250

static char *show_uptime(const json_t *uptime)
{
    int64_t seconds = json_integer_value(uptime);

    return xasprintf("%" PRId64 "d %02d:%02d:%02d", seconds / SECONDS_PER_DAY,
                     (int)(seconds / 3600 % 24), (int)(seconds / 60 % 60), (int)(seconds % 60));
}

static void add_reload(struct grid *facts, const json_t *reload)
{
    const char *error = json_get_text(reload, "error");
    json_t *key = NULL;
    size_t index = 0;

    if (!json_is_object(reload))
        return;
    grid_add_pair(facts, "Last reload", xstrdup(error ? "failed" : "worked"));
    if (error)
        grid_add_pair(facts, "Reload error", show_value(json_object_get(reload, "error")));
    json_array_foreach (json_object_get(reload, "needs_restart"), index, key)
        grid_add_pair(facts, "Needs a restart", show_value(key));
}

static void print_status(const json_t *status)
{
    static const char *const counters[][2] = {
        {"Versions published", "versions"},    {"Commits acknowledged", "acknowledged"},
        {"Commits queued", "queued"},          {"Conflicts", "conflicts"},
        {"Written around deltad", "bypassed"}, {"Claims pending", "pending_claims"},
    };
    static const char *const titles[] = {"STORAGE",         "URL",     "STATE",
                                         "CONDITIONAL PUT", "PROBLEM", NULL};
    static const char *const members[] = {"name", "url", "state", "conditional_put", "problem"};
    CLEANUP(grid_done) struct grid facts = {.columns = 2};
    CLEANUP(grid_done) struct grid storages = grid_with_titles(titles);
    const json_t *commits = json_object_get(status, "commits");
    const json_t *jobs = json_object_get(status, "jobs");
    json_t *storage = NULL;
    size_t index = 0;

    grid_add_pair(&facts, "Version", show_value(json_object_get(status, "version")));
    grid_add_pair(&facts, "Uptime", show_uptime(json_object_get(status, "uptime_seconds")));
    grid_add_pair(&facts, "Tables", show_value(json_object_get(status, "tables")));
    for (size_t i = 0; i < ARRAY_LEN(counters); i++)
        grid_add_pair(&facts, counters[i][0], show_value(json_object_get(commits, counters[i][1])));
    grid_add_pair(&facts, "Jobs queued", show_value(json_object_get(jobs, "queued")));
    grid_add_pair(&facts, "Jobs running", show_value(json_object_get(jobs, "running")));
    add_reload(&facts, json_object_get(status, "reload"));
    json_array_foreach (json_object_get(status, "storages"), index, storage) {
        for (size_t i = 0; i < ARRAY_LEN(members); i++)
            grid_add(&storages, show_value(json_object_get(storage, members[i])));
    }
    grid_print(&facts);
    putchar('\n');
    grid_print(&storages);
}

static int run_status(const struct invocation *invocation, struct error *err)
{
    return send_get(invocation, "/v1/status", print_status, err);
}

const struct command command_status = {
    .name = "status",
    .summary = "Show the daemon, its storages and its commits",
    .run = run_status,
};

static void print_health(const json_t *health)
{
    CLEANUP(freep) char *status = show_value(json_object_get(health, "status"));

    puts(status);
}

static int run_health(const struct invocation *invocation, struct error *err)
{
    const char *route = option_text(invocation, "live") ? "/healthz" : "/readyz";

    return send_get(invocation, route, print_health, err);
}

const struct command command_health = {
    .name = "health",
    .summary = "Succeed if deltad may write to every storage",
    .options = {{.name = "live", .help = "ask only whether deltad is running"}},
    .run = run_health,
};

/* Replaces *storage with its present state. */
static int refresh_storage(struct client *client, const char *name, json_t **storage,
                           struct error *err)
{
    json_auto_t *status = NULL;
    json_t *candidate = NULL;
    size_t index = 0;

    if (client_get(client, "/v1/status", &status, err) < 0)
        return -1;
    json_array_foreach (json_object_get(status, "storages"), index, candidate) {
        if (text_equal(json_get_text(candidate, "name"), name)) {
            json_decref(*storage);
            *storage = json_incref(candidate);
            return 0;
        }
    }
    return error_set(err, ERR_NOT_FOUND, "deltad no longer lists the storage '%s'", name);
}

static int await_ownership(const struct invocation *invocation, int64_t timeout_s, json_t **storage,
                           struct error *err)
{
    const char *name = operand(invocation, 0);
    int64_t start_ms = clock_steady_ms();

    for (bool first = true;; first = false) {
        const char *state = json_get_text(*storage, "state");
        const char *problem = json_get_text(*storage, "problem");

        if (text_equal(state, "owned"))
            return 0;
        if (text_equal(state, "other_owner") && !first)
            return error_set(err, ERR_CONFLICT, "another daemon kept '%s': %s", name,
                             problem ? problem : state);
        if ((clock_steady_ms() - start_ms) / MS_PER_SECOND >= timeout_s)
            return error_set(err, ERR_UNAVAILABLE,
                             "'%s' is not owned yet; deltad goes on with the takeover", name);
        if (first)
            fputs("Waiting out the old owner's lease and its last writes...\n", stderr);
        clock_sleep_ms(TAKEOVER_POLL_MS);
        if (refresh_storage(invocation->client, name, storage, err) < 0)
            return -1;
    }
}

static void print_takeover(const json_t *storage)
{
    CLEANUP(freep) char *name = show_value(json_object_get(storage, "name"));
    CLEANUP(freep) char *state = show_value(json_object_get(storage, "state"));

    printf("Storage %s is %s\n", name, state);
}

static int run_takeover(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/storages/", "/takeover");
    const struct call call = {.method = "POST", .target = target, .body = &(struct buf){0}};
    json_auto_t *storage = NULL;
    int64_t timeout_s = INT64_MAX;

    if (option_number(invocation, "timeout", 1, INT64_MAX, &timeout_s, err) < 0 ||
        client_call(invocation->client, &call, &storage, err) < 0)
        return -1;
    if (!option_text(invocation, "no-wait") &&
        await_ownership(invocation, timeout_s, &storage, err) < 0)
        return -1;
    print_reply(invocation, storage, print_takeover);
    return 0;
}

const struct command command_takeover = {
    .name = "takeover",
    .operands = "STORAGE",
    .summary = "Take a storage over from another daemon",
    .details = "Waits until this daemon owns the storage, with no limit unless --timeout is given.",
    .options = {{.name = "no-wait", .help = "return once the takeover has begun"}},
    .run = run_takeover,
};

static int print_line(UNUSED void *context, const char *line, UNUSED size_t length,
                      UNUSED struct error *err)
{
    puts(line);
    return 0;
}

static int run_openapi(const struct invocation *invocation, struct error *err)
{
    if (option_text(invocation, "json"))
        return error_set(err, ERR_USAGE, "the description comes only as YAML");
    const struct call call = {.method = "GET", .target = "/openapi.yaml"};

    return client_call_lines(invocation->client, &call, print_line, NULL, err);
}

const struct command command_openapi = {
    .name = "openapi",
    .summary = "Print the description of the daemon's REST API",
    .run = run_openapi,
};
