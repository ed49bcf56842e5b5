#include "daemon/fronts/dynamodb/request.h"

#include <ctype.h>
#include <string.h>

#include "lib/location.h"
#include "lib/text.h"
#include "proto/log_name.h"

#define TARGET_PREFIX "DynamoDB_20120810."
#define IF_ABSENT "attribute_not_exists(tablePath) and attribute_not_exists(fileName)"
#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

static int read_string(const json_t *attributes, const char *name, const char **ret_text,
                       struct error *err)
{
    const json_t *value = json_object_get(attributes, name);

    *ret_text = json_get_text(value, "S");
    if (!*ret_text || json_object_size(value) != 1)
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' must be an attribute of type S", name);
    return 0;
}

static int expect_string(const json_t *attributes, const char *name, const char *expected,
                         struct error *err)
{
    const char *text;

    if (read_string(attributes, name, &text, err) < 0)
        return -1;
    if (!text_equal(text, expected))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' must be \"%s\" in this request", name,
                         expected);
    return 0;
}

static int expect_expression(const json_t *body, const char *key, const char *expected,
                             struct error *err)
{
    if (!text_equal(json_get_text(body, key), expected))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "the only %s that deltad understands here is: %s", key, expected);
    return 0;
}

/* As delta-rs does, this leaves a `%` that starts no escape. So is `%00` left: no key has a NUL. */
static char *unescape(const char *url)
{
    struct buf out = {0};

    for (const char *at = url; *at; at++) {
        bool escape = *at == '%' && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0;
        int byte = escape ? hex_digit(at[1]) * 16 + hex_digit(at[2]) : 0;

        if (byte == 0) {
            buf_putc(&out, *at);
        } else {
            buf_putc(&out, (char)byte);
            at += 2;
        }
    }
    return buf_take(&out);
}

static int locate_table(struct ddb_request *request, struct error *err)
{
    CLEANUP(freep)
    char *path = request->client == DDB_DELTA_RS ? unescape(request->table_path)
                                                 : xstrdup(request->table_path);

    if (location_parse(path, &request->table, err) < 0)
        return error_wrap(err, "tablePath");
    return 0;
}

static int read_entry_name(struct ddb_request *request, const json_t *attributes, struct error *err)
{
    const char *file_name;

    if (read_string(attributes, "tablePath", &request->table_path, err) < 0 ||
        read_string(attributes, "fileName", &file_name, err) < 0)
        return -1;
    struct log_name name = log_name_parse(file_name);
    if (name.kind != LOG_FILE_COMMIT)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "fileName must be a commit's: 20 digits and .json, not '%.100s'",
                         file_name);
    request->version = name.version;
    return 0;
}

static int read_key(struct ddb_request *request, struct error *err)
{
    json_t *key = NULL;

    if (json_read_object(request->body, "Key", JSON_REQUIRED, &key, err) < 0 ||
        json_check_keys(key, KEYS("tablePath", "fileName"), err) < 0)
        return -1;
    return read_entry_name(request, key, err);
}

/* Both clients send the same GetItem. It is read as Spark's, which acts on the answer; delta-rs
 * does the same whether it gets a complete entry, none, or an error. */
static int parse_get(struct ddb_request *request, struct error *err)
{
    if (json_check_keys(request->body, KEYS("TableName", "Key", "ConsistentRead"), err) < 0)
        return -1;
    return read_key(request, err);
}

static int read_key_conditions(struct ddb_request *request, struct error *err)
{
    const char *comparison = NULL;

    if (json_unpack(json_object_get(request->body, "KeyConditions"), "{s{sss[{ss!}!]!}!}",
                    "tablePath", "ComparisonOperator", &comparison, "AttributeValueList", "S",
                    &request->table_path) < 0 ||
        !text_equal(comparison, "EQ"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "KeyConditions must be that tablePath is EQ to one string");
    return 0;
}

static int parse_query(struct ddb_request *request, struct error *err)
{
    const json_t *body = request->body;

    if (!json_is_false(json_object_get(body, "ScanIndexForward")) ||
        json_integer_value(json_object_get(body, "Limit")) != 1)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "only the newest entry can be asked for: ScanIndexForward false, Limit 1");
    if (json_object_get(body, "KeyConditions")) {
        if (json_check_keys(
                body,
                KEYS("TableName", "ConsistentRead", "ScanIndexForward", "Limit", "KeyConditions"),
                err) < 0)
            return -1;
        return read_key_conditions(request, err);
    }
    request->client = DDB_DELTA_RS;
    if (json_check_keys(body,
                        KEYS("TableName", "ConsistentRead", "ScanIndexForward", "Limit",
                             "KeyConditionExpression", "ExpressionAttributeValues"),
                        err) < 0 ||
        expect_expression(body, "KeyConditionExpression", "tablePath = :tn", err) < 0)
        return -1;
    return read_string(json_object_get(body, "ExpressionAttributeValues"), ":tn",
                       &request->table_path, err);
}

static bool is_uuid_between(const char *text, const char *prefix, const char *suffix)
{
    const char *at = text_after(text, prefix);

    return at && text_equal(text_after_uuid(at), suffix);
}

/* The file is deleted afterwards, so no name will do that could be anything else. */
static int read_temp_path(struct ddb_request *request, const json_t *item, struct error *err)
{
    const char *file_name = json_get_text(json_object_get(item, "fileName"), "S");
    CLEANUP(freep) char *spark_prefix = xasprintf(".tmp/%s.", file_name);
    enum ddb_client by_condition = request->client;

    if (read_string(item, "tempPath", &request->temp_path, err) < 0)
        return -1;
    if (is_uuid_between(request->temp_path, spark_prefix, ""))
        request->client = DDB_SPARK;
    else if (is_uuid_between(request->temp_path, "_commit_", ".json.tmp"))
        request->client = DDB_DELTA_RS;
    else
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "tempPath must be %sUUID or _commit_UUID.json.tmp", spark_prefix);
    if (request->client != by_condition && strchr(request->table_path, '%'))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "tempPath and the condition are of different clients, so it is unclear "
                         "whether the %% in tablePath is an escape");
    return 0;
}

static int read_claim_condition(struct ddb_request *request, struct error *err)
{
    json_t *expected = json_object_get(request->body, "Expected");
    int exists = 1;

    if (!expected) {
        request->client = DDB_DELTA_RS;
        return expect_expression(request->body, "ConditionExpression", IF_ABSENT, err);
    }
    if (json_object_get(request->body, "ConditionExpression") ||
        json_unpack(expected, "{s{sb!}!}", "fileName", "Exists", &exists) < 0 || exists)
        return error_set(
            err, ERR_INVALID_ARGUMENT,
            "Expected must be the only condition, and say that fileName does not exist");
    return 0;
}

static int parse_put(struct ddb_request *request, struct error *err)
{
    const json_t *body = request->body;
    json_t *item = NULL;

    /* Delta 2.0 and 2.1 have commitTime for expireTime. Nothing here expires. */
    if (json_check_keys(body, KEYS("TableName", "Item", "Expected", "ConditionExpression"), err) <
            0 ||
        json_read_object(body, "Item", JSON_REQUIRED, &item, err) < 0 ||
        json_check_keys(
            item, KEYS("tablePath", "fileName", "tempPath", "complete", "expireTime", "commitTime"),
            err) < 0 ||
        read_entry_name(request, item, err) < 0)
        return -1;
    if (!json_object_get(body, "Expected") && !json_object_get(body, "ConditionExpression")) {
        request->intent = DDB_COMPLETE;
        return expect_string(item, "complete", "true", err);
    }
    if (read_claim_condition(request, err) < 0 || expect_string(item, "complete", "false", err) < 0)
        return -1;
    return read_temp_path(request, item, err);
}

static int parse_update(struct ddb_request *request, struct error *err)
{
    const json_t *body = request->body;
    const json_t *values = json_object_get(body, "ExpressionAttributeValues");

    request->client = DDB_DELTA_RS;
    if (json_check_keys(body,
                        KEYS("TableName", "Key", "UpdateExpression", "ConditionExpression",
                             "ExpressionAttributeValues"),
                        err) < 0 ||
        expect_expression(body, "UpdateExpression", "SET complete = :c, expireTime = :e", err) <
            0 ||
        expect_expression(body, "ConditionExpression", "complete = :f", err) < 0 ||
        expect_string(values, ":c", "true", err) < 0 ||
        expect_string(values, ":f", "false", err) < 0)
        return -1;
    return read_key(request, err);
}

static int parse_delete(struct ddb_request *request, struct error *err)
{
    const json_t *body = request->body;

    request->client = DDB_DELTA_RS;
    if (json_check_keys(
            body, KEYS("TableName", "Key", "ConditionExpression", "ExpressionAttributeValues"),
            err) < 0 ||
        expect_expression(body, "ConditionExpression", "(complete = :f) or (" IF_ABSENT ")", err) <
            0 ||
        expect_string(json_object_get(body, "ExpressionAttributeValues"), ":f", "false", err) < 0)
        return -1;
    return read_key(request, err);
}

static const struct ddb_operation {
    const char *target;
    enum ddb_intent intent;
    int (*parse)(struct ddb_request *request, struct error *err); /* NULL: it names no log */
} operations[] = {
    {TARGET_PREFIX "DescribeTable", DDB_DESCRIBE_TABLE, NULL},
    {TARGET_PREFIX "CreateTable", DDB_CREATE_TABLE, NULL},
    {TARGET_PREFIX "GetItem", DDB_GET_ENTRY, parse_get},
    {TARGET_PREFIX "Query", DDB_NEWEST_ENTRY, parse_query},
    {TARGET_PREFIX "PutItem", DDB_CLAIM, parse_put},
    {TARGET_PREFIX "UpdateItem", DDB_COMPLETE, parse_update},
    {TARGET_PREFIX "DeleteItem", DDB_ABORT, parse_delete},
};

int ddb_request_parse(struct ddb_request *request, const char *target, const struct buf *body,
                      struct error *err)
{
    const struct ddb_operation *operation = NULL;

    for (size_t i = 0; i < ARRAY_LEN(operations); i++)
        if (text_equal(target, operations[i].target))
            operation = &operations[i];
    if (!operation)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "X-Amz-Target is '%.100s', but deltad serves only what Delta's log stores "
                         "use: DescribeTable, CreateTable, GetItem, Query, PutItem, UpdateItem "
                         "and DeleteItem",
                         target ? target : "");
    request->intent = operation->intent;
    if (json_parse_object(buf_text(body), body->length, &request->body, err) < 0 ||
        json_read_text(request->body, "TableName", JSON_REQUIRED, &request->lock_table, err) < 0)
        return error_wrap(err, "the request's body");
    if (!operation->parse)
        return 0;
    return operation->parse(request, err) < 0 ? -1 : locate_table(request, err);
}

void ddb_request_done(struct ddb_request *request)
{
    json_decref(request->body);
    free(request->table);
}
