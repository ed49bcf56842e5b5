#include "tests/unit/proto/fixture.h"

static const struct author author = {.principal = "etl", .idempotency_key = "key-1"};

char *requote(const char *text)
{
    struct buf out = {0};

    for (; *text; text++) {
        if (*text == '\'' || *text == '`')
            buf_puts(&out, *text == '`' ? "\\\"" : "\"");
        else
            buf_putc(&out, *text);
    }
    return buf_take(&out);
}

json_t *parse_json(const char *text)
{
    if (!text)
        return NULL;
    CLEANUP(freep) char *quoted = requote(text);
    json_t *value = json_loads(quoted, JSON_DECODE_ANY, NULL);

    ck_assert_msg(value, "not JSON: %s", quoted);
    return value;
}

size_t roll(uint64_t *seed, size_t bound)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return (*seed >> 16) % bound;
}

static int64_t next_version(const struct table *table)
{
    int64_t version = table->head ? snapshot_summary(table->head)->version + 1 : 0;

    ck_assert_int_lt(version, VERSIONS_MAX);
    return version;
}

static struct log_commit commit_at(const struct table *table, int64_t version)
{
    const struct buf *bytes = &table->log[version];

    return (struct log_commit){version, version, bytes->data, bytes->length};
}

static int apply_next(struct table *table, struct error *err)
{
    struct log_commit commit = commit_at(table, next_version(table));
    CLEANUP(replay_freep) struct replay *replay = replay_new(TABLE);
    struct snapshot *next = NULL;

    if (!table->head)
        return replay_commit(replay, &commit, err) < 0 ? -1
                                                       : replay_finish(replay, &table->head, err);
    if (snapshot_advance(table->head, &commit, &next, err) < 0)
        return -1;
    snapshot_unref(table->head);
    table->head = next;
    return 0;
}

int table_create(struct table *table, const char *schema, const char *partition_columns,
                 const char *properties, struct error *err)
{
    json_auto_t *fields = parse_json(schema);
    json_auto_t *columns = parse_json(partition_columns);
    json_auto_t *settings = parse_json(properties);
    struct table_definition definition = {fields, columns, settings, NULL};

    table_done(table);
    if (table_create_commit(&definition, &author, NOW_MS, &table->log[0], err) < 0)
        return -1;
    return apply_next(table, err);
}

void table_done(struct table *table)
{
    snapshot_unref(TAKE(table->head));
    for (size_t i = 0; i < VERSIONS_MAX; i++)
        buf_done(&table->log[i]);
}

int table_put(struct table *table, const char *lines, struct error *err)
{
    CLEANUP(freep) char *bytes = requote(lines);

    buf_puts(&table->log[next_version(table)], bytes);
    return apply_next(table, err);
}

int table_publish(struct table *table, const struct draft *draft, struct error *err)
{
    draft_write(draft, &table->log[next_version(table)]);
    return apply_next(table, err);
}

int request_parse(const char *request, struct transaction **ret_transaction, struct error *err)
{
    json_auto_t *json = parse_json(request);

    return transaction_parse(json, TABLE, &author, ret_transaction, err);
}

int table_commit(struct table *table, const char *request, struct error *err)
{
    CLEANUP(map_done) struct map moved = {0};
    CLEANUP(transaction_freep) struct transaction *transaction = NULL;
    CLEANUP(draft_freep) struct draft *draft = draft_new(table->head, NOW_MS);

    if (request_parse(request, &transaction, err) < 0)
        return -1;
    for (int64_t version = transaction_traits(transaction)->read_version + 1;
         version < next_version(table); version++) {
        struct log_commit winner = commit_at(table, version);
        if (transaction_check_conflict(transaction, table->head, &winner, &moved, err) < 0)
            return -1;
    }
    if (draft_add(draft, transaction, err) == DRAFT_REFUSED)
        return -1;
    return table_publish(table, draft, err);
}

void assert_logged(const struct table *table, const char *text)
{
    CLEANUP(freep) char *wanted = requote(text);
    const char *bytes = buf_text(&table->log[snapshot_summary(table->head)->version]);

    ck_assert_msg(strstr(bytes, wanted), "%s is not in %.2000s", wanted, bytes);
}
