/* Commands about scheduled maintenance: its plan, and the holds and pins that restrain it. */
#include <stdio.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/request.h"
#include "daemon/ctl/send.h"

static char *show_when(const json_t *step)
{
    if (json_get_text(step, "job"))
        return xstrdup("under way");
    return json_is_true(json_object_get(step, "due")) ? xstrdup("now")
                                                      : show_time(json_object_get(step, "at"));
}

/* `step` is NULL for the row that says why the table is not scheduled. */
static void add_plan_row(struct grid *grid, const json_t *plan, const json_t *step)
{
    grid_add(grid, show_value(json_object_get(plan, "table")));
    grid_add(grid, show_value(json_object_get(plan, "policy")));
    grid_add(grid, show_value(json_object_get(step, "type")));
    grid_add(grid, step ? show_when(step) : xstrdup("not scheduled"));
    grid_add(grid, show_value(json_object_get(step ? step : plan, "reason")));
}

static void print_plans(const json_t *reply)
{
    static const char *const titles[] = {"TABLE", "POLICY", "STEP", "DUE", "REASON", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_t *plan = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "tables"), index, plan) {
        const json_t *steps = json_object_get(plan, "steps");
        if (!json_is_true(json_object_get(plan, "scheduled")))
            add_plan_row(&grid, plan, NULL);
        for (size_t i = 0; i < json_array_size(steps); i++)
            add_plan_row(&grid, plan, json_array_get(steps, i));
    }
    grid_print(&grid);
}

static void print_plan(const json_t *plan)
{
    json_auto_t *all = json_pack("{s[O]}", "tables", plan);

    print_plans(all);
}

static int show_route(const struct invocation *invocation, const char *route, reply_printer *print,
                      struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", route);

    return send_get(invocation, target, print, err);
}

static int run_plan(const struct invocation *invocation, struct error *err)
{
    if (operand(invocation, 0))
        return show_route(invocation, "/plan", print_plan, err);
    return send_listing(invocation, "/v1/plan", "tables", INT64_MAX, print_plans, err);
}

const struct command command_plan = {
    .name = "plan",
    .operands = "[TABLE]",
    .summary = "Show what the scheduler would do next, and why",
    .run = run_plan,
};

static char *show_expiry(const json_t *restraint)
{
    const json_t *expires = json_object_get(restraint, "expires");

    return json_is_integer(expires) ? show_time(expires) : xstrdup("never");
}

static void print_restraints(const json_t *reply)
{
    static const char *const hold_titles[] = {"NAME", "EXPIRES", "BY", "REASON", NULL};
    static const char *const pin_titles[] = {"NAME", ">VERSION", "EXPIRES", "BY", "REASON", NULL};
    const json_t *pins = json_object_get(reply, "pins");
    const json_t *list = pins ? pins : json_object_get(reply, "holds");
    CLEANUP(grid_done) struct grid grid = grid_with_titles(pins ? pin_titles : hold_titles);
    json_t *restraint = NULL;
    size_t index = 0;

    json_array_foreach (list, index, restraint) {
        grid_add(&grid, show_value(json_object_get(restraint, "name")));
        if (pins)
            grid_add(&grid, show_value(json_object_get(restraint, "version")));
        grid_add(&grid, show_expiry(restraint));
        grid_add(&grid, show_value(json_object_get(restraint, "principal")));
        grid_add(&grid, show_value(json_object_get(restraint, "reason")));
    }
    grid_print(&grid);
}

static void print_restraint(const json_t *restraint)
{
    CLEANUP(grid_done) struct grid facts = {.columns = 2};
    const json_t *version = json_object_get(restraint, "version");

    grid_add_pair(&facts, "Name", show_value(json_object_get(restraint, "name")));
    if (version)
        grid_add_pair(&facts, "Version", show_value(version));
    grid_add_pair(&facts, "Expires", show_expiry(restraint));
    grid_print(&facts);
}

static int add_restraint(const struct invocation *invocation, const char *route, struct error *err)
{
    static const struct field fields[] = {
        {"name", "name", read_text},
        {"version", "version", read_version},
        {"for", "seconds", read_seconds},
        {"reason", "reason", read_text},
        {0},
    };
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", route);
    json_auto_t *request = NULL;

    if (request_of_options(invocation, fields, &request, err) < 0)
        return -1;
    return send_post(invocation, target, request, print_restraint, err);
}

static void print_removed(const json_t *restraint)
{
    CLEANUP(freep) char *name = show_value(json_object_get(restraint, "name"));

    printf("Removed %s\n", name);
}

/* The second operand completes `query`. */
static int remove_restraint(const struct invocation *invocation, const char *query,
                            struct error *err)
{
    CLEANUP(freep) char *route = named_target(query, operand(invocation, 1), "");
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", route);

    return send_call(invocation, (struct call){.method = "DELETE", .target = target}, print_removed,
                     err);
}

static int run_hold(const struct invocation *invocation, struct error *err)
{
    if (!option_text(invocation, "for"))
        return error_set(err, ERR_USAGE, "hold needs --for, such as --for 2h");
    return add_restraint(invocation, "/holds", err);
}

const struct command command_hold = {
    .name = "hold",
    .operands = "TABLE",
    .summary = "Keep maintenance away from a table for a time",
    .details = "  deltactl hold sales.orders --for 2h --name backfill",
    .options =
        {
            {"for", "DURATION", "how long, such as 90s, 30m or 12h; at most 30d", false},
            {"name", "NAME", "the hold's name; the same one renews it (default: a new one)", false},
            {"reason", "TEXT", "why, for those who find it", false},
        },
    .run = run_hold,
};

static int run_unhold(const struct invocation *invocation, struct error *err)
{
    return remove_restraint(invocation, "/holds?hold=", err);
}

const struct command command_unhold = {
    .name = "unhold",
    .operands = "TABLE NAME",
    .summary = "End a hold",
    .run = run_unhold,
};

static int run_holds(const struct invocation *invocation, struct error *err)
{
    return show_route(invocation, "/holds", print_restraints, err);
}

const struct command command_holds = {
    .name = "holds",
    .operands = "TABLE",
    .summary = "List a table's holds",
    .run = run_holds,
};

static int run_pin(const struct invocation *invocation, struct error *err)
{
    return add_restraint(invocation, "/pins", err);
}

const struct command command_pin = {
    .name = "pin",
    .operands = "TABLE",
    .summary = "Keep a version readable, whatever the retention",
    .details = "  deltactl pin sales.orders --version 812 --name audit-2026",
    .options =
        {
            {"version", "N", "the version (default: the newest)", false},
            {"for", "DURATION", "how long, such as 12h or 90d (default: for ever)", false},
            {"name", "NAME", "the pin's name (default: a new one)", false},
            {"reason", "TEXT", "why, for those who find it", false},
        },
    .run = run_pin,
};

static int run_unpin(const struct invocation *invocation, struct error *err)
{
    return remove_restraint(invocation, "/pins?pin=", err);
}

const struct command command_unpin = {
    .name = "unpin",
    .operands = "TABLE NAME",
    .summary = "Remove a pin",
    .run = run_unpin,
};

static int run_pins(const struct invocation *invocation, struct error *err)
{
    return show_route(invocation, "/pins", print_restraints, err);
}

const struct command command_pins = {
    .name = "pins",
    .operands = "TABLE",
    .summary = "List a table's pins",
    .run = run_pins,
};
