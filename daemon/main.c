#include <curl/curl.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "daemon/config/summary.h"
#include "daemon/daemon.h"
#include "daemon/fronts/rest/rest.h"
#include "daemon/http/tls.h"
#include "daemon/maintenance/worker/worker.h"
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
        config_print_summary(config);
    return EXIT_SUCCESS;
}
