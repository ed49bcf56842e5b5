/* Delta's optimistic concurrency rules. */
#include <inttypes.h>

#include "proto/path.h"
#include "proto/read_set.h"
#include "proto/snapshot_state.h"
#include "proto/transaction_state.h"

/* Of several conflicts with one commit, the first in this order is reported. */
enum conflict {
    CONFLICT_PROTOCOL,
    CONFLICT_METADATA,
    CONFLICT_TRANSACTION,
    CONFLICT_DELETE_DELETE,
    CONFLICT_APPEND,
    CONFLICT_DELETE_READ,
    CONFLICT_DOMAIN,
    CONFLICT_COUNT,
};

static const struct {
    const struct error_kind *kind;
    const char *deed;
} reports[CONFLICT_COUNT] = {
    [CONFLICT_PROTOCOL] = {ERR_PROTOCOL_CHANGED, "changed the table's protocol"},
    [CONFLICT_METADATA] = {ERR_METADATA_CHANGED, "changed the table's metadata"},
    [CONFLICT_TRANSACTION] = {ERR_CONCURRENT_TRANSACTION, "has a txn of the same application"},
    [CONFLICT_DELETE_DELETE] = {ERR_CONCURRENT_DELETE_DELETE,
                                "removed a file that this commit removes"},
    [CONFLICT_APPEND] = {ERR_CONCURRENT_APPEND, "added a file to what this commit read"},
    [CONFLICT_DELETE_READ] = {ERR_CONCURRENT_DELETE_READ, "removed a file that this commit read"},
    [CONFLICT_DOMAIN] = {ERR_CONCURRENT_DOMAIN_METADATA, "changed the same metadata domain"},
};

struct check {
    const struct transaction *transaction;
    const struct table_config *config;
    bool only_rearranges;
    bool winner_is_blind_append;
    bool winner_adds, winner_changes_data;
    struct map *moved;
    struct text_list winner_files; /* the keys that it adds, if the transaction read by file */
    char *removed_read;            /* the first file that it removes and the transaction read */
    char *found[CONFLICT_COUNT];   /* what each conflict is about */
    struct buf scratch;
    struct buf name;
};

static void check_done(struct check *check)
{
    for (size_t i = 0; i < CONFLICT_COUNT; i++)
        free(check->found[i]);
    text_list_done(&check->winner_files);
    free(check->removed_read);
    buf_done(&check->scratch);
    buf_done(&check->name);
}

static void note(struct check *check, enum conflict conflict, struct span subject)
{
    if (!check->found[conflict])
        check->found[conflict] = xmemdup(subject.data, subject.length);
}

/* As a string that lasts until the next call. */
static const char *terminated(struct check *check, struct span text)
{
    buf_truncate(&check->name, 0);
    buf_append(&check->name, text.data, text.length);
    return buf_text(&check->name);
}

static bool was_read(const struct check *check, const char *key, const struct action *file)
{
    const struct transaction *transaction = check->transaction;

    if (check->only_rearranges)
        return false;
    return transaction->read_whole_table || map_get(&transaction->read_files, key) ||
           map_get(check->moved, key) ||
           read_partitions_match(transaction->read_partitions, check->config,
                                 file->partition_values);
}

static void check_file(struct check *check, const struct action *file)
{
    const struct transaction *transaction = check->transaction;
    const char *key =
        terminated(check, path_key(transaction->table, file->subject, &check->scratch).text);

    check->winner_changes_data |= file->data_change;
    if (file->kind == ACTION_ADD) {
        check->winner_adds = true;
        if (transaction->read_files.count > 0 && !check->winner_changes_data)
            text_list_add(&check->winner_files, xstrdup(key));
        if (file->data_change && !check->found[CONFLICT_APPEND] && was_read(check, key, file))
            note(check, CONFLICT_APPEND, file->subject);
        return;
    }
    /* Adding a file again, say with new statistics, would bring its removed rows back. */
    if (map_get(&transaction->removes, key))
        note(check, CONFLICT_DELETE_DELETE, file->subject);
    else if (map_get(&transaction->adds, key))
        note(check, CONFLICT_DELETE_READ, file->subject);
    else if (!check->removed_read && was_read(check, key, file))
        check->removed_read = xmemdup(file->subject.data, file->subject.length);
}

static int check_action(void *context, const struct action *action, UNUSED struct error *err)
{
    struct check *check = context;

    switch (action->kind) {
    case ACTION_ADD:
    case ACTION_REMOVE:
        check_file(check, action);
        break;
    case ACTION_PROTOCOL:
        note(check, CONFLICT_PROTOCOL, span_of(""));
        break;
    case ACTION_METADATA:
        note(check, CONFLICT_METADATA, span_of(""));
        break;
    case ACTION_TXN:
        if (map_get(&check->transaction->applications, terminated(check, action->subject)))
            note(check, CONFLICT_TRANSACTION, action->subject);
        break;
    case ACTION_DOMAIN_METADATA:
        /* Row tracking's domain is never among these: each draft stamps it anew. */
        if (map_get(&check->transaction->domains, terminated(check, action->subject)))
            note(check, CONFLICT_DOMAIN, action->subject);
        break;
    case ACTION_COMMIT_INFO:
        check->winner_is_blind_append = value_is_true(value_member(action->body, "isBlindAppend"));
        break;
    default:
        break;
    }
    return 0;
}

/* Under WriteSerializable a blind append may count as having come after this transaction. */
static bool append_is_exempt(const struct check *check)
{
    return check->winner_is_blind_append && !check->transaction->metadata &&
           property_is(check->config->properties, PROPERTY_ISOLATION_LEVEL, "WriteSerializable");
}

static bool winner_only_moves_rows(const struct check *check)
{
    return check->winner_adds && !check->winner_changes_data;
}

/* Rows that a compaction has moved are still as they were read, and their new files count as read
 * from here on. A change of metadata or protocol may rest on what the files were like. */
static void judge_removed_read(struct check *check)
{
    if (!check->removed_read)
        return;
    if (!winner_only_moves_rows(check) || check->transaction->metadata ||
        check->transaction->protocol) {
        note(check, CONFLICT_DELETE_READ, span_of(check->removed_read));
        return;
    }
    for (size_t i = 0; i < check->winner_files.count; i++)
        map_put(check->moved, check->winner_files.items[i], check->moved);
}

int transaction_check_conflict(const struct transaction *transaction, const struct snapshot *latest,
                               const struct log_commit *winner, struct map *moved,
                               struct error *err)
{
    CLEANUP(check_done)
    struct check check = {
        .transaction = transaction,
        .config = latest->config,
        .moved = moved,
        .only_rearranges = transaction->file_count > 0 && !transaction->adds_data &&
                           !transaction->removes_data && !transaction->metadata,
    };

    if (transaction->traits.read_version == NO_READ_VERSION)
        return 0;
    if (actions_read((struct span){winner->data, winner->length}, check_action, &check, err) < 0)
        return error_wrap(err, "version %" PRId64, winner->version);
    judge_removed_read(&check);

    for (size_t i = 0; i < CONFLICT_COUNT; i++) {
        const char *subject = check.found[i];
        if (!subject || (i == CONFLICT_APPEND && append_is_exempt(&check)))
            continue;
        if (i > CONFLICT_METADATA &&
            read_partitions_check(transaction->read_partitions, latest->config, err) < 0)
            return -1;
        return error_set(err, reports[i].kind,
                         "version %" PRId64 ", committed after read_version %" PRId64
                         ", %s%s%.500s; %sread the table again",
                         winner->version, transaction->traits.read_version, reports[i].deed,
                         *subject ? ": " : "", subject,
                         i > CONFLICT_TRANSACTION && i < CONFLICT_DOMAIN &&
                                 winner_only_moves_rows(&check)
                             ? "its rows have only moved to other files, so "
                             : "");
    }
    return 0;
}

bool transaction_adds_are_live(const struct transaction *transaction,
                               const struct snapshot *snapshot)
{
    struct live_entry live;

    for (size_t i = 0; i < transaction->file_count; i++)
        if (transaction->files[i].kind == ACTION_ADD &&
            !live_set_find(&snapshot->files, span_of(transaction->files[i].key), &live))
            return false;
    return true;
}
