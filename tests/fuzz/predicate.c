/* Parses a condition on a table with a column of every type, and evaluates it on files.
 *
 * The input's first line is the condition. Each pair of lines after it is a file's
 * `partitionValues` and the text of its statistics. */
#include "proto/action.h"
#include "proto/snapshot_state.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/predicate/table.h"

#define FILES_MAX 8

static int ignore_action(UNUSED void *context, UNUSED const struct action *action,
                         UNUSED struct error *err)
{
    return 0;
}

/* Empty unless a snapshot could hold it. */
static struct buf file_line(const char *partition_values, const char *stats)
{
    json_auto_t *string = stats ? json_string(stats) : NULL;
    CLEANUP(freep) char *quoted = json_dumps(string ? string : json_null(), JSON_ENCODE_ANY);
    struct buf line = {0};
    struct error err;

    buf_printf(&line, "{\"path\":\"f\",\"size\":1,\"stats\":%s,\"partitionValues\":%s}\n", quoted,
               partition_values);
    if (actions_read_file(ACTION_ADD, span_of_buf(&line), ignore_action, NULL, &err) < 0)
        buf_truncate(&line, 0);
    return line;
}

static bool keeps(struct predicate *predicate, const char *partition_values, const char *stats)
{
    CLEANUP(buf_done) struct buf line = file_line(partition_values, stats);
    size_t length = line.length;

    predicate_filter(predicate, &line);
    REQUIRE(line.length == 0 || line.length == length);
    return line.length > 0;
}

bool fuzz_one(struct span input)
{
    static struct snapshot snapshot;
    CLEANUP(freep) char *text = take_text(&input);
    CLEANUP(freep) char *twice_negated = xasprintf("NOT (NOT (%s))", text);
    CLEANUP(predicate_freep) struct predicate *predicate = NULL;
    CLEANUP(predicate_freep) struct predicate *equivalent = NULL;
    struct error err;

    if (!snapshot.config)
        snapshot.config = condition_table_new();
    if (predicate_parse(text, &snapshot, &predicate, &err) < 0)
        return refused(&err, ERR_INVALID_ARGUMENT);
    /* It may be too deep or too long. */
    if (predicate_parse(twice_negated, &snapshot, &equivalent, &err) < 0)
        refused(&err, ERR_INVALID_ARGUMENT);

    for (size_t i = 0; i < FILES_MAX && input.length > 0; i++) {
        CLEANUP(freep) char *values = take_text(&input);
        CLEANUP(freep) char *stats = take_text(&input);
        bool kept = keeps(predicate, values, stats);

        /* To know less of a file is never a reason to skip it. */
        REQUIRE(keeps(predicate, values, NULL) || !kept);
        if (equivalent)
            REQUIRE(keeps(equivalent, values, stats) == kept);
    }
    return true;
}
