#include "tests/unit/daemon/requests.h"

#include "tests/unit/unit.h"

#define ADD_FORMAT                                                                        \
    "{\"add\":{\"path\":\"%s\",\"partitionValues\":{},\"size\":1,\"modificationTime\":1," \
    "\"dataChange\":true}}"

char *first_commit(const char *table_id)
{
    return xasprintf(
        "{\"protocol\":{\"minReaderVersion\":1,\"minWriterVersion\":2}}\n"
        "{\"metaData\":{\"id\":\"%s\",\"format\":{\"provider\":\"parquet\",\"options\":{}},"
        "\"schemaString\":\"{\\\"type\\\":\\\"struct\\\",\\\"fields\\\":[{\\\"name\\\":\\\"id\\\","
        "\\\"type\\\":\\\"long\\\",\\\"nullable\\\":true,\\\"metadata\\\":{}}]}\","
        "\"partitionColumns\":[],\"configuration\":{}}}\n",
        table_id);
}

char *engine_commit(const char *file)
{
    return xasprintf(ADD_FORMAT "\n", file);
}

struct submission *put_text(const char *principal, int64_t version, const char *text,
                            const char *token)
{
    const struct principal who = {.name = (char *)principal};
    const struct put_request request = {
        .principal = &who, .table = TABLE, .version = version, .token = token};
    struct submission *submission = NULL;
    struct buf bytes = {0};
    struct error err;

    buf_puts(&bytes, text);
    assert_ok(submission_for_put(&request, &bytes, &submission, &err));
    return submission;
}

struct submission *put_file(int64_t version, const char *file)
{
    CLEANUP(freep) char *text = engine_commit(file);

    return put_text("engine", version, text, NULL);
}

struct submission *commit_json(const char *body, const char *key)
{
    const struct principal who = {.name = "etl"};
    struct submission *submission = NULL;
    struct buf bytes = {0};
    struct error err;

    buf_puts(&bytes, body);
    assert_ok(submission_for_commit(
        &(struct commit_request){.principal = &who, .table = TABLE, .idempotency_key = key}, &bytes,
        &submission, &err));
    return submission;
}

struct submission *append_file(const char *file)
{
    CLEANUP(freep) char *body = xasprintf("{\"actions\":[" ADD_FORMAT "]}", file);

    return commit_json(body, file);
}

unsigned count_in_log(const struct world *world, const char *action, const char *file,
                      int64_t *ret_version)
{
    CLEANUP(freep) char *needle = xasprintf("{\"%s\":{\"path\":\"%s\"", action, file);
    unsigned count = 0;

    for (int64_t version = 0, head = world_head(world); version <= head; version++) {
        const char *at = world->log[version] ? world->log[version]->bytes.data : "";
        for (; (at = strstr(at, needle)); at++) {
            count++;
            *ret_version = version;
        }
    }
    return count;
}
