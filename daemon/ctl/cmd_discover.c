/* The command that finds tables. */
#include <stdio.h>

#include "daemon/ctl/command.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/terminal.h"

struct report {
    bool as_json;
    bool redraws;
    struct grid tables;
    struct text_list reasons;
    json_t *totals; /* the `done` event, once it has come */
};

static void report_done(struct report *report)
{
    grid_done(&report->tables);
    text_list_done(&report->reasons);
    json_decref(report->totals);
}

static char *show_counts(const json_t *event)
{
    return xasprintf("Folders searched: %lld, tables found: %lld, registered: %lld",
                     json_integer_value(json_object_get(event, "folders")),
                     json_integer_value(json_object_get(event, "tables")),
                     json_integer_value(json_object_get(event, "registered")));
}

static void add_table(struct report *report, const json_t *event)
{
    CLEANUP(freep) char *location = show_value(json_object_get(event, "location"));
    CLEANUP(freep) char *reason = show_value(json_object_get(event, "reason"));

    grid_add(&report->tables, show_value(json_object_get(event, "outcome")));
    grid_add(&report->tables, show_value(json_object_get(event, "name")));
    grid_add(&report->tables, show_value(json_object_get(event, "version")));
    grid_add(&report->tables, xstrdup(location));
    if (json_get_text(event, "reason"))
        text_list_add(&report->reasons, xasprintf("Skipped %s: %s", location, reason));
}

static int take_event(void *context, const char *line, size_t length, struct error *err)
{
    struct report *report = context;
    json_auto_t *event = json_loadb(line, length, 0, NULL);
    const char *kind = json_get_text(event, "event");

    if (!kind)
        return error_set(err, ERR_INTERNAL, "a line of the reply is not an event");
    if (report->as_json) {
        terminal_erase();
        puts(line);
        if (flush_output(err) < 0)
            return -1;
    } else if (text_equal(kind, "table")) {
        add_table(report, event);
    }
    if (text_equal(kind, "progress") && report->redraws) {
        CLEANUP(freep) char *counts = show_counts(event);
        terminal_show(counts);
    }
    if (text_equal(kind, "done") && !report->totals)
        report->totals = json_incref(event);
    return text_equal(kind, "error") ? error_of_failure(event, err) : 0;
}

/* After a failure too: what was registered until then stays so. */
static void print_report(const struct report *report)
{
    if (report->tables.cells.count > report->tables.columns) {
        grid_print(&report->tables);
        putchar('\n');
    }
    for (size_t i = 0; i < report->reasons.count; i++)
        puts(report->reasons.items[i]);
    if (report->totals) {
        CLEANUP(freep) char *counts = show_counts(report->totals);
        puts(counts);
    }
}

static int run_discover(const struct invocation *invocation, struct error *err)
{
    static const char *const titles[] = {"OUTCOME", "NAME", ">VERSION", "LOCATION", NULL};
    json_auto_t *request = json_pack("{ss sb}", "location", operand(invocation, 0), "dry_run",
                                     option_text(invocation, "dry-run") != NULL);
    CLEANUP(buf_done) struct buf body = {0};
    const struct call call = {.method = "POST", .target = "/v1/discover", .body = &body};
    CLEANUP(report_done)
    struct report report = {.as_json = option_text(invocation, "json") != NULL,
                            .redraws = terminal_redraws(),
                            .tables = grid_with_titles(titles)};

    json_append(&body, request);
    int result = client_call_lines(invocation->client, &call, take_event, &report, err);
    terminal_erase();
    if (!report.as_json)
        print_report(&report);
    if (result == 0 && !report.totals)
        return error_set(err, ERR_UNAVAILABLE, "the reply ended before the search did");
    return result;
}

const struct command command_discover = {
    .name = "discover",
    .operands = "LOCATION",
    .summary = "Find the tables under a location and register them",
    .details = "Each gets a name made from its path. With --json it streams one event a line.\n\n"
               "  deltactl discover s3://lake/sales --dry-run",
    .options = {{"dry-run", NULL, "show what would be registered, and change nothing", false}},
    .run = run_discover,
};
