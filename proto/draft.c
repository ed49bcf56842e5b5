/* Puts transactions together into the next version. */
#include <assert.h>
#include <inttypes.h>

#include "lib/random.h"
#include "proto/commit_info.h"
#include "proto/file_rules.h"
#include "proto/read_set.h"
#include "proto/table_change.h"

struct draft {
    const struct snapshot *base;
    int64_t now_ms;
    struct uuid_text id;
    struct table_config *config; /* of the next version; NULL while there is no member */
    struct row_id_source row_ids;

    const struct transaction **members;
    size_t member_count;
    size_t member_capacity;
    struct map paths; /* that the batchable members add */
    struct map applications;
    struct buf lines;
};

struct draft *draft_new(const struct snapshot *base, int64_t now_ms)
{
    struct draft *draft = xcalloc(1, sizeof(*draft));

    draft->base = base;
    draft->now_ms = now_ms;
    draft->id = random_uuid();
    return draft;
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    table_config_unref(draft->config);
    free(draft->members);
    map_done(&draft->paths);
    map_done(&draft->applications);
    buf_done(&draft->lines);
    free(draft);
}

static bool can_join(const struct draft *draft, const struct transaction *transaction)
{
    if (draft->member_count == 0)
        return true;
    if (!transaction->traits.batchable || !draft->members[0]->traits.batchable)
        return false;
    for (size_t i = 0; i < transaction->file_count; i++)
        if (map_get(&draft->paths, transaction->files[i].key))
            return false;
    for (size_t i = 0; i < transaction->other_count; i++)
        if (map_get(&draft->applications, json_get_text(transaction->others[i].body, "appId")))
            return false;
    return true;
}

static void join(struct draft *draft, const struct transaction *transaction)
{
    draft->members = array_grow(draft->members, draft->member_count, &draft->member_capacity,
                                sizeof(*draft->members));
    draft->members[draft->member_count++] = transaction;
    if (!transaction->traits.batchable)
        return;
    for (size_t i = 0; i < transaction->file_count; i++)
        map_put(&draft->paths, transaction->files[i].key, draft);
    for (size_t i = 0; i < transaction->other_count; i++)
        map_put(&draft->applications, json_get_text(transaction->others[i].body, "appId"), draft);
}

static int check_applications(const struct snapshot *base, const struct transaction *transaction,
                              struct error *err)
{
    for (size_t i = 0; i < transaction->other_count; i++) {
        const struct other_change *change = &transaction->others[i];
        const char *application = json_get_text(change->body, "appId");
        int64_t version = json_integer_value(json_object_get(change->body, "version"));
        struct live_entry last;

        if (application && live_set_find(&base->transactions, span_of(application), &last) &&
            version <= last.number)
            return error_set(err, ERR_TRANSACTION_ALREADY_COMMITTED,
                             "actions[%zu] (txn): application '%.200s' is at version %" PRId64
                             " already, so its version %" PRId64 " was not committed again",
                             change->index, application, last.number, version);
    }
    return 0;
}

static int check_domains(const struct table_config *config, const struct transaction *transaction,
                         struct error *err)
{
    size_t cursor = 0;
    const struct other_change *change = map_next(&transaction->domains, &cursor);

    if (!change || (config->protocol.features & FEATURE_DOMAIN_METADATA))
        return 0;
    error_format(err, ERR_INVALID_COMMIT,
                 "the table's protocol lacks the feature 'domainMetadata'");
    return blame_action(err, change->index, change->kind);
}

static int check_against_base(const struct snapshot *base, const struct transaction *transaction,
                              struct error *err)
{
    if (transaction->traits.read_version > base->summary.version)
        return error_set(err, ERR_INVALID_COMMIT,
                         "'read_version' is %" PRId64 ", but the newest version is %" PRId64,
                         transaction->traits.read_version, base->summary.version);
    if (table_config_check_writable(base->config, err) < 0 ||
        check_applications(base, transaction, err) < 0)
        return -1;
    return read_partitions_check(transaction->read_partitions, base->config, err);
}

/* On failure only the lines have changed. */
static int add_member(struct draft *draft, const struct transaction *transaction, struct error *err)
{
    CLEANUP(table_config_unrefp) struct table_config *config = NULL;
    struct row_id_source row_ids = draft->row_ids;
    int64_t timestamp_ms = in_commit_timestamp_after(draft->base, draft->now_ms);
    bool is_remark = transaction->file_count + transaction->other_count == 0;

    if (check_against_base(draft->base, transaction, err) < 0 ||
        table_change_apply(draft->base, transaction, timestamp_ms, &config, err) < 0 ||
        (!is_remark && table_check_honoured(config, err) < 0) ||
        check_domains(config, transaction, err) < 0)
        return -1;

    struct file_context context = {draft->base, config, draft->now_ms,
                                   row_tracking_applies(config) ? &row_ids : NULL};
    if (context.row_ids && draft->member_count == 0) {
        if (row_tracking_read_mark(draft->base, &row_ids.base_mark, err) < 0)
            return -1;
        row_ids.mark = row_ids.base_mark;
        row_ids.version = draft->base->summary.version + 1;
    }
    buf_append(&draft->lines, transaction->other_lines.data, transaction->other_lines.length);
    if (file_actions_write(&context, transaction, &draft->lines, err) < 0)
        return -1;

    draft->row_ids = row_ids;
    if (!draft->config)
        draft->config = TAKE(config);
    join(draft, transaction);
    return 0;
}

enum draft_result draft_add(struct draft *draft, const struct transaction *transaction,
                            struct error *err)
{
    size_t length = draft->lines.length;

    if (!can_join(draft, transaction))
        return DRAFT_LATER;
    if (add_member(draft, transaction, err) == 0)
        return DRAFT_ADDED;
    buf_truncate(&draft->lines, length);
    return DRAFT_REFUSED;
}

void draft_write(const struct draft *draft, struct buf *out)
{
    assert(draft->member_count > 0);
    const struct table_config *config = draft->config;
    struct commit_stamp stamp =
        commit_stamp_after(draft->base, config, draft->now_ms, draft->id.text);

    commit_info_write(&stamp, draft->members, draft->member_count, out);
    if (config->protocol_action != draft->base->config->protocol_action)
        action_write(ACTION_PROTOCOL, config->protocol_action, out);
    if (config->metadata_action != draft->base->config->metadata_action)
        action_write(ACTION_METADATA, config->metadata_action, out);
    if (draft->row_ids.mark > draft->row_ids.base_mark)
        row_tracking_write_mark(draft->row_ids.mark, out);
    buf_append(out, draft->lines.data, draft->lines.length);
}
