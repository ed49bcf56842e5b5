/* The command that shows who changed what. */
#include "daemon/ctl/output.h"
#include "daemon/ctl/send.h"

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

    buf_puts(&path, "/v1/audit");
    options_to_query(invocation, filters, &path);
    return send_listing(invocation, path.data, "events", EVENTS_LISTED_DEFAULT, print_events, err);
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
