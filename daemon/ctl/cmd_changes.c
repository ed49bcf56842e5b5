/* The command that reads a table's versions forwards, and waits for new ones. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/ctl/command.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "lib/clock.h"

/* One request's wait: short enough for a proxy that cuts idle connections after a minute. */
#define POLL_S_MAX 50
#define WAIT_S_MAX (365 * SECONDS_PER_DAY)
/* Asks for the version after the newest. */
#define FROM_NEXT (-1)

static void print_action(const char *kind, const json_t *fields)
{
    const json_t *path = json_object_get(fields, "path");
    CLEANUP(freep) char *text = path ? show_value(path) : show_list(fields);
    json_auto_t *line = json_sprintf("  %-6s  %s", kind, text);
    CLEANUP(freep) char *shown = show_value(line);

    puts(shown);
}

static void print_change(const json_t *change)
{
    const json_t *actions = json_object_get(change, "actions");
    const json_t *operation = NULL;
    const char *kind = NULL;
    json_t *action = NULL;
    json_t *fields = NULL;
    size_t index = 0;

    json_array_foreach (actions, index, action) {
        if (!operation)
            operation = json_object_get(json_object_get(action, "commitInfo"), "operation");
    }
    CLEANUP(freep) char *time = show_version_time(change);
    CLEANUP(freep) char *operation_text = show_value(operation);
    printf("Version %lld  %s  %s\n", json_integer_value(json_object_get(change, "version")), time,
           operation_text);

    json_array_foreach (actions, index, action) {
        json_object_foreach (action, kind, fields) {
            if (!text_equal(kind, "commitInfo"))
                print_action(kind, fields);
        }
    }
}

/* Prints one reply's versions and moves *from past them. Returns how many there were. */
static int print_page(const struct invocation *invocation, int64_t *from, int64_t wait_s,
                      struct error *err)
{
    CLEANUP(freep) char *path = operand_target(invocation, "/v1/tables/", "/changes");
    CLEANUP(buf_done) struct buf target = {0};
    json_auto_t *page = NULL;
    json_t *changes = NULL;
    json_t *change = NULL;
    size_t index = 0;

    buf_printf(&target, "%s?wait=%" PRId64, path, wait_s);
    if (*from != FROM_NEXT)
        buf_printf(&target, "&from=%" PRId64, *from);
    const struct call call = {.method = "GET", .target = target.data, .wait_s = wait_s};
    if (client_call(invocation->client, &call, &page, err) < 0)
        return -1;
    if (json_read_array(page, "changes", JSON_REQUIRED, &changes, err) < 0 ||
        json_read_int(page, "next_from", JSON_REQUIRED, from, err) < 0)
        return error_set(err, ERR_INTERNAL, "the reply lacks 'changes' or 'next_from'");

    json_array_foreach (changes, index, change) {
        if (option_text(invocation, "json"))
            print_json_line(change);
        else
            print_change(change);
    }
    return flush_output(err) < 0 ? -1 : (int)json_array_size(changes);
}

static int run_changes(const struct invocation *invocation, struct error *err)
{
    bool follow = option_text(invocation, "follow") != NULL;
    int64_t from = FROM_NEXT;
    int64_t wait_s = 0;

    if (option_number(invocation, "from", 0, INT64_MAX, &from, err) < 0 ||
        option_number(invocation, "wait", 0, WAIT_S_MAX, &wait_s, err) < 0)
        return -1;
    if (follow && option_text(invocation, "wait"))
        return error_set(err, ERR_USAGE, "--follow waits without end, so it takes no --wait");
    if (!follow && from == FROM_NEXT && wait_s == 0)
        return error_set(err, ERR_USAGE, "changes takes --from, --wait or --follow");

    int64_t deadline_ms = follow ? INT64_MAX : clock_steady_ms() + wait_s * MS_PER_SECOND;
    for (;;) {
        int64_t left_ms = MIN(deadline_ms - clock_steady_ms(), POLL_S_MAX * MS_PER_SECOND);
        int64_t poll_s = (MAX(left_ms, 0) + MS_PER_SECOND - 1) / MS_PER_SECOND;
        int count = print_page(invocation, &from, poll_s, err);

        if (count < 0)
            return -1;
        if (count == 0 && clock_steady_ms() >= deadline_ms)
            return 0;
        /* The wait is over, and what remains is to read up to the newest version. */
        if (count > 0 && !follow)
            deadline_ms = 0;
    }
}

const struct command command_changes = {
    .name = "changes",
    .operands = "TABLE",
    .summary = "Show the actions of each version, oldest first",
    .details = "If the wait runs out, it prints nothing and succeeds. With --json it streams one\n"
               "version a line.\n\n"
               "  deltactl changes sales.orders --from 12 --wait 600",
    .options =
        {
            {"from", "N", "the first version (default: the one after the newest)", false},
            {"wait", "SECONDS", "how long to wait if that version does not exist yet", false},
            {"follow", NULL, "go on waiting for new versions until interrupted", false},
        },
    .run = run_changes,
};
