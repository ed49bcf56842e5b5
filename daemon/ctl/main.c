/* deltactl, the command-line client of deltad's REST API. */
#include <curl/curl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "daemon/ctl/command.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/input.h"
#include "daemon/ctl/local.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/paths.h"
#include "lib/clock.h"

#define URL_DEFAULT "http://127.0.0.1:7180"
#define TIMEOUT_S_DEFAULT 120
#define TIMEOUT_S_MAX (7 * SECONDS_PER_DAY)

static const struct command *const commands[] = {
    &command_status,         &command_health,   &command_tables,   &command_create,
    &command_register,       &command_discover, &command_show,     &command_drop,
    &command_dropped,        &command_undrop,   &command_snapshot, &command_files,
    &command_history,        &command_changes,  &command_commit,   &command_put,
    &command_append,         &command_alter,    &command_restore,  &command_convert,
    &command_checkpoint,     &command_cleanup,  &command_vacuum,   &command_optimize,
    &command_purge,          &command_check,    &command_iceberg,  &command_jobs,
    &command_cancel,         &command_plan,     &command_hold,     &command_unhold,
    &command_holds,          &command_pin,      &command_unpin,    &command_pins,
    &command_connect,        &command_freeze,   &command_unfreeze, &command_adopt,
    &command_release,        &command_doctor,   &command_takeover, &command_backup,
    &command_restore_backup, &command_audit,    &command_openapi,  NULL,
};

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value && *value ? value : otherwise;
}

static int open_client(struct invocation *invocation, struct error *err)
{
    const char *url = option_text(invocation, "url");
    const char *token_file = option_text(invocation, "token-file");
    const char *ca_file = option_text(invocation, "ca-file");
    CLEANUP(freep) char *token = xstrdup(variable("DELTAD_TOKEN", NULL));
    CLEANUP(local_done) struct local local = {0};
    int64_t timeout_s = TIMEOUT_S_DEFAULT;

    if (option_number(invocation, "timeout", 1, TIMEOUT_S_MAX, &timeout_s, err) < 0)
        return -1;
    if (token_file) {
        CLEANUP(buf_done) struct buf content = {0};
        if (input_read(token_file, &content, err) < 0)
            return -1;
        free(token);
        token = xstrdup(input_text(&content));
    }
    if (!url)
        url = variable("DELTAD_URL", NULL);
    bool is_local = !token && local_find(variable("DELTAD_CONFIG", INSTALLED_CONFIG), url, &local);
    if (is_local) {
        url = local.url;
        token = TAKE(local.secret);
    }
    const struct client_options options = {
        .url = url ? url : URL_DEFAULT,
        .token = token ? text_trim(token) : NULL,
        .ca_file = ca_file ? ca_file : variable("DELTAD_CA_FILE", NULL),
        .timeout_s = timeout_s,
        .token_is_local = is_local,
    };
    return client_new(&options, &invocation->client, err);
}

static int run(struct invocation *invocation, char **arguments, struct error *err)
{
    if (text_equal(arguments[0], "--version") && !arguments[1]) {
        puts("deltactl " DELTAD_VERSION);
        return 0;
    }
    if (invocation_parse(invocation, commands, arguments, err) < 0)
        return -1;
    if (option_text(invocation, "help")) {
        print_help(commands, invocation->command);
        return 0;
    }
    return open_client(invocation, err) < 0 ? -1 : invocation->command->run(invocation, err);
}

static void report(const struct error *err, const struct command *command)
{
    CLEANUP(buf_done) struct buf message = {0};

    fflush(stdout);
    escape_text(&message, err->message, strlen(err->message));
    fprintf(stderr, "deltactl: %s\n", buf_text(&message));
    if (err->kind == ERR_USAGE)
        fprintf(stderr, "Try 'deltactl %s%s--help'.\n", command ? command->name : "",
                command ? " " : "");
}

int main(int count, char **arguments)
{
    struct invocation invocation = {0};
    struct error err;

    /* The API's text is UTF-8, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int result = run(&invocation, arguments + (count > 0), &err);
    if (result == 0)
        result = flush_output(&err);
    if (result < 0)
        report(&err, invocation.command);
    invocation_done(&invocation);
    curl_global_cleanup();
    return result < 0 ? exit_status_of(err.kind) : EXIT_SUCCESS;
}
