/* The command that shows who changed what. */
#include "daemon/ctl/command.h"
#include "daemon/ctl/output.h"

#define EVENTS_LISTED_DEFAULT 50

static void print_events(const json_t *reply)
{
    static const char *const titles[] = {"TIME",  "PRINCIPAL", "ACTION", "OUTCOME",
                                         "TABLE", "FRONT",     "DETAIL", NULL};
    static const char *const keys[] = {"principal", "action", "outcome", "table", "front"};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_t *event = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "events"), index, event) {
        grid_add(&grid, show_time(json_object_get(event, "at")));
        for (size_t i = 0; i < ARRAY_LEN(keys); i++)
            grid_add(&grid, show_value(json_object_get(event, keys[i])));
        grid_add(&grid, show_list(json_object_get(event, "detail")));
    }
    grid_print(&grid);
}

static int run_audit(const struct invocation *invocation, struct error *err)
{
    static const char *const filters[] = {"table", "principal", NULL};
    CLEANUP(buf_done) struct buf path = {0};
    json_auto_t *events = NULL;
    int64_t limit = EVENTS_LISTED_DEFAULT;

    buf_puts(&path, "/v1/audit");
    options_to_query(invocation, filters, &path);
    if (option_number(invocation, "limit", 1, INT64_MAX, &limit, err) < 0 ||
        client_get_pages(invocation->client, path.data, "events", limit, &events, err) < 0)
        return -1;
    json_auto_t *reply = json_pack("{sO}", "events", events);
    print_reply(invocation, reply, print_events);
    return 0;
}

const struct command command_audit = {
    .name = "audit",
    .summary = "List who changed what, and who was refused, newest first",
    .details = "It needs the grant admin:*. With --json, each event has its request's id.",
    .options =
        {
            {"table", "TABLE", "only this table's", false},
            {"principal", "NAME", "only this principal's", false},
            {"limit", "N", "only the newest N (default: 50)", false},
        },
    .run = run_audit,
};
