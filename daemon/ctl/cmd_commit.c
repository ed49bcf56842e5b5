/* Commands that write to a table's log. */
#include "daemon/ctl/input.h"
#include "daemon/ctl/send.h"

/* `values` is one request, or else actions and arrays of them. */
static json_t *make_request(const json_t *values)
{
    json_t *value = json_array_get(values, 0);
    size_t index = 0;

    if (json_array_size(values) == 1 && json_object_get(value, "actions"))
        return json_incref(value);
    json_t *actions = json_array();
    json_array_foreach (values, index, value) {
        if (json_is_array(value))
            json_array_extend(actions, value);
        else
            json_array_append(actions, value);
    }
    return json_pack("{so}", "actions", actions);
}

static int run_commit(const struct invocation *invocation, struct error *err)
{
    const char *operation = option_text(invocation, "operation");
    json_auto_t *values = NULL;
    int64_t read_version = -1;

    if (option_number(invocation, "read-version", 0, INT64_MAX, &read_version, err) < 0 ||
        input_read_json(operand(invocation, 1), &values, err) < 0)
        return -1;

    json_auto_t *request = make_request(values);
    if (read_version >= 0)
        json_object_set_new(request, "read_version", json_integer(read_version));
    if (operation)
        json_object_set_new(request, "operation", json_string(operation));
    if (option_text(invocation, "no-batch"))
        json_object_set_new(request, "batch", json_false());
    return send_table_commit(invocation, "/commits", request, print_committed, err);
}

const struct command command_commit = {
    .name = "commit",
    .operands = "TABLE [FILE]",
    .summary = "Commit actions at the next version",
    .details =
        "FILE, or standard input, holds Delta actions one a line or in an array, or a whole\n"
        "request: {\"actions\": [...], ...}. The options override the request's fields.\n"
        "While the outcome is unknown the commit is sent again; it lands at most once.",
    .options =
        {
            {"read-version", "N", "the version that was read (default: a blind append)", false},
            {"operation", "NAME", "what the history calls it (default: WRITE)", false},
            {"no-batch", NULL, "do not share a version with other appends", false},
            KEY_OPTION,
        },
    .run = run_commit,
};

static int run_put(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/log?path=", "");
    CLEANUP(buf_done) struct buf body = {0};
    const struct call call = {
        .method = "PUT", .target = target, .body = &body, .content_type = "application/x-ndjson"};

    if (input_read(operand(invocation, 1), &body, err) < 0)
        return -1;
    return send_commit(invocation, call, print_committed, err);
}

const struct command command_put = {
    .name = "put",
    .operands = "URL [FILE]",
    .summary = "Publish a commit's bytes as exactly one version",
    .details = "The bytes of FILE, or of standard input, go into the log unchanged.\n\n"
               "  deltactl put s3://lake/orders/_delta_log/00000000000000000007.json commit.json",
    .options = {KEY_OPTION},
    .run = run_put,
};
