/* Commands for which deltad works out the commit. */
#include <stdio.h>

#include "daemon/ctl/columns.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/request.h"
#include "daemon/ctl/send.h"

static int read_new_columns(const char *option, const char *text, json_t **value, struct error *err)
{
    json_auto_t *schema = NULL;

    if (columns_parse(option, text, COLUMN_PATHS, &schema, err) < 0)
        return -1;
    if (!*value)
        *value = json_array();
    json_array_extend(*value, json_object_get(schema, "fields"));
    return 0;
}

static int run_alter(const struct invocation *invocation, struct error *err)
{
    static const struct field fields[] = {
        {"set", "set_properties", read_pairs},
        {"unset", "unset_properties", read_texts},
        {"comment", "comment", read_text},
        {"no-comment", "comment", read_text}, /* a flag's text is "" */
        {"column-comment", "column_comments", read_pairs},
        {"add-columns", "add_columns", read_new_columns},
        {0},
    };
    json_auto_t *request = NULL;

    if (option_text(invocation, "comment") && option_text(invocation, "no-comment"))
        return error_set(err, ERR_USAGE, "give --comment or --no-comment, not both");
    if (request_of_options(invocation, fields, &request, err) < 0)
        return -1;
    if (json_object_size(request) == 0)
        return error_set(err, ERR_USAGE, "alter needs an option that says what to change");
    return send_table_commit(invocation, "/alter", request, print_committed, err);
}

const struct command command_alter = {
    .name = "alter",
    .operands = "TABLE",
    .summary = "Change a table's properties or comments, or add columns",
    .details = "All the changes make one commit. A column inside a struct is named by its path.\n\n"
               "  deltactl alter orders --add-columns 'note:string, address.zip:string'",
    .options =
        {
            {"set", "KEY=VALUE", "set a property; may be repeated", true},
            {"unset", "KEY", "remove a property; may be repeated", true},
            {"comment", "TEXT", "set the table's comment", false},
            {"no-comment", NULL, "remove it", false},
            {"column-comment", "PATH=TEXT", "set a column's comment; may be repeated", true},
            {"add-columns", "COLUMNS", "add columns, spelt as for create --columns", true},
            KEY_OPTION,
        },
    .run = run_alter,
};

static void print_restored(const json_t *reply)
{
    CLEANUP(freep) char *added = show_count(json_object_get(reply, "added_files"), "file");
    CLEANUP(freep) char *removed = show_value(json_object_get(reply, "removed_files"));

    /* The answer to a retry has only the version. */
    if (!json_object_get(reply, "restored_version")) {
        print_committed(reply);
        return;
    }
    printf("Restored version %lld as version %lld: %s added, %s removed\n",
           json_integer_value(json_object_get(reply, "restored_version")),
           json_integer_value(json_object_get(reply, "version")), added, removed);
}

static int run_restore(const struct invocation *invocation, struct error *err)
{
    static const struct field fields[] = {
        {"version", "version", read_version},
        {"timestamp", "timestamp", read_text},
        {0},
    };
    json_auto_t *request = NULL;

    if (request_of_options(invocation, fields, &request, err) < 0)
        return -1;
    if (json_object_size(request) != 1)
        return error_set(err, ERR_USAGE, "restore takes either --version or --timestamp");
    return send_table_commit(invocation, "/restore", request, print_restored, err);
}

const struct command command_restore = {
    .name = "restore",
    .operands = "TABLE",
    .summary = "Commit a new version that equals an earlier one",
    .details = "It refuses, naming them, if files of that version are gone.",
    .options =
        {
            {"version", "N", "the version to go back to", false},
            {"timestamp", "TIME", "the one current then, spelt as for snapshot", false},
            KEY_OPTION,
        },
    .run = run_restore,
};
