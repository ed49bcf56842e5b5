/* OPTIMIZE by Spark, for a table whose policy says so. Spark commits as any engine does, through
 * the LogStore jar. */
#include "daemon/maintenance/spark/submit.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/optimize/packing.h"
#include "proto/predicate/lexer.h"
#include "proto/predicate/predicate.h"
#include "proto/properties.h"

const struct task_type *task_type_by_policy(const struct task_type *type, const json_t *request,
                                            const struct policy_config *policy)
{
    bool hands_off = type == &task_optimize && policy && policy->optimize_with == OPTIMIZER_SPARK;

    /* Spark has no dry run. */
    return hands_off && !json_is_true(json_object_get(request, "dry_run")) ? &task_spark_optimize
                                                                           : type;
}

static void put_quoted(struct buf *out, char quote, const char *text)
{
    buf_putc(out, quote);
    for (; *text; text++) {
        if (quote == '`' && *text == '`')
            buf_putc(out, '`');
        else if (quote == '\'' && (*text == '\'' || *text == '\\'))
            buf_putc(out, '\\');
        buf_putc(out, *text);
    }
    buf_putc(out, quote);
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Spark would run any expression, and quotes in its own way. So it gets only what our grammar
 * takes, spelled anew token by token. */
static int spell_for_spark(const char *where, const struct snapshot *snapshot, struct buf *out,
                           struct error *err)
{
    CLEANUP(predicate_freep) struct predicate *predicate = NULL;
    CLEANUP(freep) struct token *tokens = NULL;

    if (predicate_parse(where, snapshot, &predicate, err) < 0 ||
        tokens_read(where, &tokens, err) < 0)
        return -1;
    for (const struct token *token = tokens; token->kind != TOKEN_END; token++) {
        CLEANUP(freep) char *text = token_text(token);

        if (token > tokens)
            buf_putc(out, ' ');
        if (token->kind == TOKEN_STRING)
            put_quoted(out, '\'', text);
        else if (token->kind == TOKEN_QUOTED_NAME || !is_ascii(text))
            put_quoted(out, '`', text);
        else
            buf_puts(out, text);
    }
    return 0;
}

static int check_pins(const struct task *task, const json_t *properties, struct error *err)
{
    if (task->pin_count > 0 && !property_is(properties, PROPERTY_LOG_CLEANUP, "false"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "the table has a pin, whose log Spark may delete after a checkpoint; "
                         "remove the pin, or set " PROPERTY_LOG_CLEANUP " to false");
    return 0;
}

/* What clients/spark/optimize.py reads. The caller releases *ret_order. */
static int make_order(const struct task *task, json_t **ret_order, struct error *err)
{
    CLEANUP(table_state_done) struct table_state state = {0};
    CLEANUP(buf_done) struct buf condition = {0};
    const char *where = json_get_text(task->request, "where");
    const char *in_bucket = text_after(task->log.table, "s3://");
    int64_t target_bytes = json_integer_value(json_object_get(task->request, "target_size"));

    task_progress(task, "reading the log", 0, 0);
    if (table_load(&task->log, NEWEST_VERSION, &state, err) < 0)
        return -1;
    const struct table_config *config = state.snapshot->config;
    if (config->protocol.features & FEATURE_CATALOG_MANAGED)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "Spark does not optimize a table with the feature 'catalogManaged'; use "
                         "deltad's own OPTIMIZE");
    if (check_pins(task, config->properties, err) < 0 ||
        packing_target(config, target_bytes, &target_bytes, err) < 0 ||
        (where && spell_for_spark(where, state.snapshot, &condition, err) < 0))
        return -1;
    *ret_order =
        json_pack("{so so sI ss* sO*}", "label", json_sprintf("deltad job %s", task->id), "path",
                  in_bucket ? json_sprintf("s3a://%s", in_bucket) : json_string(task->log.table),
                  "target_size", (json_int_t)target_bytes, "where", condition.data, "zorder_by",
                  json_object_get(task->request, "zorder_by"));
    return 0;
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    json_auto_t *order = NULL;
    json_auto_t *result = NULL;

    if (task->spark->command.count == 0)
        return error_set(err, ERR_SPARK_FAILED, "the configuration no longer has a [spark]");
    if (make_order(task, &order, err) < 0 || task_permit(task, err) < 0 ||
        spark_submit(task, order, &result, err) < 0)
        return -1;
    json_object_set_new(result, "dry_run", json_false());
    *ret_result = TAKE(result);
    return 0;
}

/* Its request has passed task_optimize's check. */
const struct task_type task_spark_optimize = {"spark_optimize", TASK_ON_REQUEST | TASK_RUNS_SPARK,
                                              NULL, run};
