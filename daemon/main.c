#include <curl/curl.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "daemon/catalog/name.h"
#include "daemon/config/values.h"
#include "daemon/daemon.h"
#include "daemon/fronts/rest/rest.h"
#include "daemon/http/tls.h"
#include "daemon/maintenance/worker/worker.h"
#include "lib/clock.h"
#include "lib/json.h"

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: deltad [OPTION]...\n"
    "The catalog and commit coordinator of Delta Lake tables.\n"
    "\n"
    "  --config FILE          read the configuration from FILE\n"
    "  --data-dir DIR         keep the state, and without storages the tables, in DIR\n"
    "  --listen HOST:PORT     serve the API there (default 127.0.0.1:7180)\n"
    "  --s3-listen HOST:PORT  serve the S3 gateway there (default 127.0.0.1:7181)\n"
    "  --check-config         check the configuration, print what it says, and exit\n"
    "  --list-routes          print the API's routes and exit\n"
    "  --version              print the version and exit\n"
    "  --help                 print this and exit\n";

enum action {
    ACTION_SERVE,
    ACTION_WORK,
    ACTION_CHECK_CONFIG,
    ACTION_LIST_ROUTES,
    ACTION_VERSION,
    ACTION_HELP,
    ACTION_BAD_USAGE,
};

static enum action parse_arguments(int argc, char **argv, struct config_overrides *overrides)
{
    int action = ACTION_SERVE;
    const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"data-dir", required_argument, NULL, 'd'},
        {"listen", required_argument, NULL, 'l'},
        {"s3-listen", required_argument, NULL, 's'},
        {"worker", no_argument, &action, ACTION_WORK},
        {"check-config", no_argument, &action, ACTION_CHECK_CONFIG},
        {"list-routes", no_argument, &action, ACTION_LIST_ROUTES},
        {"version", no_argument, &action, ACTION_VERSION},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'c')
            overrides->file = optarg;
        else if (option == 'd')
            overrides->data_dir = optarg;
        else if (option == 'l')
            overrides->listen = optarg;
        else if (option == 's')
            overrides->s3_listen = optarg;
        else if (option != 0)
            return option == 'h' ? ACTION_HELP : ACTION_BAD_USAGE;
    }
    if (optind < argc) {
        fprintf(stderr, "deltad: unexpected argument '%s'\n", argv[optind]);
        return ACTION_BAD_USAGE;
    }
    return action;
}

static double hours_of(int64_t duration_ms)
{
    return (double)duration_ms / MS_PER_HOUR;
}

/* Patterns and units are shown as they were understood. */
static void print_policy(const struct policy_config *policy)
{
    printf("Policy:         %s for", policy->name);
    for (size_t i = 0; i < policy->tables.count; i++) {
        const char *pattern = policy->tables.items[i];
        printf("%s %s%s", i > 0 ? "," : "", pattern, table_pattern_is_prefix(pattern) ? "*" : "");
    }
    puts(policy->enabled ? "" : ", not enabled");
    if (!policy->enabled)
        return;
    if (policy->checkpoint)
        printf("  Checkpoint:   every %u commits, in at most %u%% of the time\n",
               policy->checkpoint_commits, policy->checkpoint_share_percent);
    if (policy->vacuum)
        printf("  VACUUM:       at %zu expired bytes, at most every %g h; a sweep every %g h\n",
               policy->vacuum_threshold_bytes, hours_of(policy->vacuum_interval_ms),
               hours_of(policy->sweep_interval_ms));
    if (policy->cleanup)
        printf("  Cleanup:      at most every %g h\n", hours_of(policy->cleanup_interval_ms));
    if (policy->optimize) {
        printf("  OPTIMIZE:     at %u small files, at most every %g h, after %g min of quiet",
               policy->optimize_small_files, hours_of(policy->optimize_interval_ms),
               hours_of(policy->optimize_quiet_ms) * 60);
        for (size_t i = 0; i < policy->zorder_by.count; i++)
            printf("%s %s", i > 0 ? "," : "; Z-order by", policy->zorder_by.items[i]);
        puts(policy->optimize_with == OPTIMIZER_SPARK ? "; with Spark" : "");
    }
    if (policy->window.text)
        printf("  Window:       %s UTC\n", policy->window.text);
}

static void print_config(const struct config *config)
{
    printf("The configuration is valid.\n");
    printf("API:            %s port %u\n", config->listen.host, config->listen.port);
    printf("S3 gateway:     %s port %u\n", config->s3_listen.host, config->s3_listen.port);
    if (config->tls_cert)
        printf("TLS:            %s\n", config->tls_cert);
    printf("Data directory: %s\n", config->data_dir);
    for (size_t i = 0; i < config->storage_count; i++)
        printf("Storage:        %s at %s\n", config->storages[i].name, config->storages[i].url);
    for (size_t i = 0; i < config->principal_count; i++)
        printf("Principal:      %s with %zu grant%s\n", config->principals[i].name,
               config->principals[i].grant_count,
               config->principals[i].grant_count == 1 ? "" : "s");
    if (config->principal_count == 0)
        printf("Principals:     none, so any local caller may do anything\n");
    printf("Maintenance:    %s; workers: %u, of %zu bytes each\n",
           config->maintenance.enabled ? "scheduled" : "only on request",
           config->maintenance.workers, config->maintenance.worker_memory_bytes);
    if (config->spark.command.count > 0)
        printf("Spark:          %s, for at most %g h\n", config->spark.command.items[0],
               hours_of(config->spark.timeout_ms));
    for (size_t i = 0; i < config->policy_count; i++)
        print_policy(&config->policies[i]);
}

static int check_tls(const struct config *config, struct error *err)
{
    CLEANUP(tls_identity_releasep) struct tls_identity *identity = NULL;

    return config->tls_cert ? tls_identity_load(config->tls_cert, config->tls_key, &identity, err)
                            : 0;
}

static void prepare_process(void)
{
    /* A peer that has gone and a file at its size limit are errors to handle, not to die of. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);  /* until the loop takes it */
    signal(SIGCHLD, SIG_DFL); /* were it ignored, a worker's status would be lost */
    /* The threads mostly wait for stores; an arena each would only hold on to memory. */
    mallopt(M_ARENA_MAX, 4);
    json_object_seed(0);
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static int serve(const struct config *config, const struct config_overrides *overrides,
                 struct error *err)
{
    prepare_process();
    int result = daemon_run(config, overrides, err);
    curl_global_cleanup();
    return result;
}

static int work(void)
{
    prepare_process();
    int status = worker_main();
    curl_global_cleanup();
    return status;
}

int main(int argc, char **argv)
{
    CLEANUP(config_freep) struct config *config = NULL;
    struct config_overrides overrides = {0};
    struct error err;
    enum action action = parse_arguments(argc, argv, &overrides);

    switch (action) {
    case ACTION_BAD_USAGE:
        fputs("Try 'deltad --help'.\n", stderr);
        return EXIT_USAGE;
    case ACTION_WORK:
        return work();
    case ACTION_HELP:
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    case ACTION_VERSION:
        puts("deltad " DELTAD_VERSION);
        return EXIT_SUCCESS;
    case ACTION_LIST_ROUTES:
        rest_print_routes(stdout);
        return EXIT_SUCCESS;
    default:
        break;
    }

    if (config_load(&overrides, &config, &err) < 0 ||
        (action == ACTION_SERVE ? serve(config, &overrides, &err) : check_tls(config, &err)) < 0) {
        fprintf(stderr, "deltad: %s\n", err.message);
        return EXIT_FAILURE;
    }
    if (action == ACTION_CHECK_CONFIG)
        print_config(config);
    return EXIT_SUCCESS;
}
