/* Reads a commit request into a transaction. */
#include "proto/transaction.h"

#include <inttypes.h>

#include "proto/commit_info.h"
#include "proto/feature.h"
#include "proto/path.h"
#include "proto/request_action.h"
#include "proto/vector_file.h"

struct parser {
    struct transaction *transaction;
    struct foreign_paths foreign;
    struct buf scratch;
    bool special_add;
};

static void parser_done(struct parser *parser)
{
    transaction_free(parser->transaction);
    foreign_paths_done(&parser->foreign);
    buf_done(&parser->scratch);
}

static int64_t number_or_none(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);

    return member ? json_integer_value(member) : NO_NUMBER;
}

static char *key_of(struct parser *parser, const char *uri, bool note_foreign)
{
    struct file_key key = path_key(parser->transaction->table, span_of(uri), &parser->scratch);

    if (note_foreign)
        foreign_paths_note(&parser->foreign, key);
    return xmemdup(key.text.data, key.text.length);
}

static int read_vector(struct parser *parser, const json_t *vector, struct file_change *file,
                       struct error *err)
{
    const char *type = json_get_text(vector, "storageType");
    const char *place = json_get_text(vector, "pathOrInlineDv");

    vector_id_write(&file->vector_id, *type, span_of(place), number_or_none(vector, "offset"));
    file->deleted_rows = number_or_none(vector, "cardinality");
    if (*type == 'p')
        free(key_of(parser, place, true));
    /* A remove only has to name the live file's vector. */
    if (file->kind == ACTION_REMOVE)
        return 0;

    const struct action action = {.vector_type = *type, .vector_place = span_of(place)};
    struct file_key key;
    if (vector_file_key(parser->transaction->table, &action, &parser->scratch, &key))
        file->vector_key = xmemdup(key.text.data, key.text.length);
    if (request_vector_check(parser->transaction->table, vector, err) < 0)
        return -1;
    if (file->num_records == NO_NUMBER)
        return error_set(err, ERR_INVALID_COMMIT, "it needs numRecords in the file's 'stats'");
    if (file->deleted_rows > file->num_records)
        return error_set(err, ERR_INVALID_COMMIT, "'cardinality' is above the file's numRecords");
    return 0;
}

/* Leaves out what the draft decides, or takes from the live file. */
static void serialise_file(struct file_change *file, json_t *body)
{
    static const char *const from_live_file[] = {"partitionValues",
                                                 "size",
                                                 "tags",
                                                 "deletionVector",
                                                 "modificationTime",
                                                 "extendedFileMetadata",
                                                 "clusteringProvider"};
    CLEANUP(buf_done) struct buf text = {0};

    json_append(&text, json_object_get(body, "path"));
    file->path_json = xstrdup(buf_text(&text));
    json_object_del(body, "path");
    json_object_del(body, "baseRowId");
    json_object_del(body, "defaultRowCommitVersion");
    for (size_t i = 0; file->kind == ACTION_REMOVE && i < ARRAY_LEN(from_live_file); i++)
        json_object_del(body, from_live_file[i]);

    buf_truncate(&text, 0);
    json_append(&text, body);
    file->fields_json = xmemdup(text.data + 1, text.length - strlen("{}"));
}

static int register_file(struct transaction *transaction, struct file_change *file,
                         struct error *err)
{
    struct map *same_kind = file->kind == ACTION_ADD      ? &transaction->adds
                            : file->kind == ACTION_REMOVE ? &transaction->removes
                                                          : &transaction->change_files;
    const struct file_change *twin = map_put(same_kind, file->key, file);

    if (twin)
        return error_set(err, ERR_INVALID_COMMIT, "duplicate 'path': actions[%zu] names %s too",
                         twin->index, file->path_json);
    if (file->kind == ACTION_CDC)
        return file->data_change
                   ? error_set(err, ERR_INVALID_COMMIT, "'dataChange' must be false for cdc")
                   : 0;

    twin =
        map_get(file->kind == ACTION_ADD ? &transaction->removes : &transaction->adds, file->key);
    if (twin && span_equal(span_of_buf(&twin->vector_id), span_of_buf(&file->vector_id)))
        return error_set(err, ERR_INVALID_COMMIT,
                         "%s is both added and removed (actions[%zu]) with the same deletion "
                         "vector or none",
                         file->path_json, twin->index);
    transaction->adds_data |= file->kind == ACTION_ADD && file->data_change;
    transaction->removes_data |= file->kind == ACTION_REMOVE && file->data_change;
    return 0;
}

static int read_file(struct parser *parser, size_t index, enum action_kind kind, json_t *body,
                     struct error *err)
{
    struct transaction *transaction = parser->transaction;
    struct file_change *file = &transaction->files[transaction->file_count++];
    const char *path = json_get_text(body, "path");
    const json_t *vector = json_object_get(body, "deletionVector");
    const char *time_field = kind == ACTION_ADD ? "modificationTime" : "deletionTimestamp";

    *file = (struct file_change){
        .kind = kind,
        .index = index,
        .partition_values = json_incref(json_object_get(body, "partitionValues")),
        .data_change = json_is_true(json_object_get(body, "dataChange")),
        .needs_time = kind != ACTION_CDC && !json_object_get(body, time_field),
        .has_stats = json_object_get(body, "stats"),
        .base_row_id = number_or_none(body, "baseRowId"),
        .row_commit_version = number_or_none(body, "defaultRowCommitVersion"),
    };
    /* A file that an engine added under a careless path must still be removable. */
    if (kind == ACTION_REMOVE ? path_check_confined(span_of(path), err) < 0
                              : path_check_writable(transaction->table, path, err) < 0)
        return -1;
    file->key = key_of(parser, path, true);
    if (request_stats_read(body, &file->num_records, err) < 0)
        return -1;
    if (vector && read_vector(parser, vector, file, err) < 0)
        return error_wrap(err, "'deletionVector'");

    parser->special_add |= vector || !file->data_change || file->base_row_id != NO_NUMBER ||
                           json_object_get(body, "clusteringProvider");
    serialise_file(file, body);
    transaction->traits.size_bytes += strlen(file->path_json) + strlen(file->fields_json);
    return register_file(transaction, file, err);
}

static int register_named(struct transaction *transaction, struct map *names, const char *field,
                          struct other_change *change, struct error *err)
{
    const char *name = json_get_text(change->body, field);

    if (map_put(names, name, change))
        return error_set(err, ERR_INVALID_COMMIT, "duplicate '%s': '%.200s'", field, name);
    action_write(change->kind, change->body, &transaction->other_lines);
    return 0;
}

static int read_other(struct transaction *transaction, size_t index, enum action_kind kind,
                      json_t *body, struct error *err)
{
    struct other_change *change = &transaction->others[transaction->other_count++];

    *change = (struct other_change){kind, index, json_incref(body)};
    if (kind == ACTION_TXN)
        return register_named(transaction, &transaction->applications, "appId", change, err);
    if (kind == ACTION_DOMAIN_METADATA) {
        if (strncasecmp(json_get_text(body, "domain"), "delta.", strlen("delta.")) == 0)
            return error_set(err, ERR_INVALID_COMMIT,
                             "'domain': '%.200s' is system-controlled, as all delta.* domains are",
                             json_get_text(body, "domain"));
        return register_named(transaction, &transaction->domains, "domain", change, err);
    }

    const struct other_change **only =
        kind == ACTION_METADATA ? &transaction->metadata : &transaction->protocol;
    if (*only)
        return error_set(err, ERR_INVALID_COMMIT, "duplicate: a commit has at most one");
    *only = change;
    transaction->traits.size_bytes += json_string_length(json_object_get(body, "schemaString"));
    return kind == ACTION_METADATA ? request_metadata_complete(body, err)
                                   : protocol_check_new(body, err);
}

static int read_body(struct parser *parser, size_t index, enum action_kind kind, json_t *given,
                     struct error *err)
{
    struct transaction *transaction = parser->transaction;
    json_auto_t *body = NULL;

    if (!json_is_object(given))
        return error_set(err, ERR_INVALID_COMMIT, "it must be an object");
    if (kind == ACTION_COMMIT_INFO) {
        if (transaction->commit_info)
            return error_set(err, ERR_INVALID_COMMIT, "duplicate: a commit has at most one");
        transaction->commit_info = json_incref(given);
        return commit_info_check(given, err);
    }
    if (request_action_read(kind, given, &body, err) < 0)
        return -1;
    if (action_is_file(kind) ? read_file(parser, index, kind, body, err) < 0
                             : read_other(transaction, index, kind, body, err) < 0)
        return -1;
    if (kind != ACTION_ADD && kind != ACTION_CDC && kind != ACTION_TXN &&
        transaction->traits.read_version == NO_READ_VERSION)
        return error_set(err, ERR_INVALID_COMMIT,
                         "it needs 'read_version', the version that it is based on");
    return 0;
}

static int read_action(struct parser *parser, size_t index, json_t *action, struct error *err)
{
    const char *name = NULL;
    const char *key = NULL;
    json_t *member = NULL;
    size_t count = 0;

    json_object_foreach (action, key, member) {
        if (!json_is_null(member)) {
            name = key;
            count++;
        }
    }
    if (count != 1)
        return error_set(err, ERR_INVALID_COMMIT,
                         "actions[%zu] must be an object with one action, like {\"add\": {...}}",
                         index);

    enum action_kind kind = action_kind_of(span_of(name));
    if (kind == ACTION_UNKNOWN)
        return error_set(err, ERR_INVALID_COMMIT,
                         "actions[%zu]: unknown action '%.100s'; the actions are add, remove, cdc, "
                         "metaData, protocol, txn, domainMetadata and commitInfo",
                         index, name);
    if (read_body(parser, index, kind, json_object_get(action, name), err) < 0)
        return blame_action(err, index, kind);
    return 0;
}

static bool is_partition_selector(json_t *selector)
{
    const char *column = NULL;
    json_t *value = NULL;

    json_object_foreach (selector, column, value)
        if (json_is_object(value) || json_is_array(value) || json_is_real(value))
            return false;
    return json_is_object(selector);
}

static int read_read_set(struct parser *parser, const json_t *read, struct error *err)
{
    struct transaction *transaction = parser->transaction;
    json_t *files = NULL;
    json_t *partitions = NULL;
    json_t *member = NULL;
    size_t i = 0;

    if (transaction->traits.read_version == NO_READ_VERSION)
        return error_set(err, ERR_INVALID_COMMIT, "it needs 'read_version'");
    if (json_check_keys(read, (const char *[]){"files", "partitions", NULL}, err) < 0 ||
        json_read_array(read, "files", JSON_OPTIONAL, &files, err) < 0 ||
        json_read_array(read, "partitions", JSON_OPTIONAL, &partitions, err) < 0)
        return -1;
    json_array_foreach (files, i, member) {
        if (json_string_length(member) == 0)
            return error_set(err, ERR_INVALID_COMMIT, "files[%zu] must be a path", i);
        CLEANUP(freep) char *key = key_of(parser, json_string_value(member), false);
        map_put(&transaction->read_files, key, transaction);
    }
    json_array_foreach (partitions, i, member)
        if (!is_partition_selector(member))
            return error_set(err, ERR_INVALID_COMMIT,
                             "partitions[%zu] must be an object that gives columns their values, "
                             "as strings or null",
                             i);
    transaction->read_partitions = json_incref(partitions);
    return 0;
}

static int append_piece(const char *piece, size_t length, void *out)
{
    buf_append(out, piece, length);
    return 0;
}

static struct digest digest_request(const json_t *actions, int64_t read_version)
{
    CLEANUP(text_list_done) struct text_list parts = {0};
    json_t *action = NULL;
    size_t i = 0;

    json_array_foreach (actions, i, action) {
        struct buf text = {0};
        json_dump_callback(action, append_piece, &text, JSON_COMPACT | JSON_SORT_KEYS);
        text_list_add(&parts, buf_take(&text));
    }
    text_list_sort(&parts);
    text_list_add(&parts, xasprintf("%" PRId64, read_version));
    return digest_of_texts((const char *const *)parts.items, parts.count);
}

static void classify(struct parser *parser, bool batch)
{
    struct transaction *transaction = parser->transaction;
    struct transaction_traits *traits = &transaction->traits;
    bool only_appends = transaction->file_count == transaction->adds.count &&
                        transaction->other_count == transaction->applications.count;
    bool read_nothing = !transaction->read_whole_table && transaction->read_files.count == 0 &&
                        json_array_size(transaction->read_partitions) == 0;

    transaction->blind_append = only_appends && read_nothing;
    traits->batchable =
        batch && only_appends && !parser->special_add && traits->read_version == NO_READ_VERSION;
    transaction->added_files = (int64_t)transaction->adds.count;
    transaction->removed_files = (int64_t)transaction->removes.count;
    traits->has_adds = transaction->adds.count > 0;
    traits->has_txn = transaction->applications.count > 0;
    traits->foreign_paths = foreign_paths_take(&parser->foreign);
}

static int read_request(struct parser *parser, json_t *request, const struct author *author,
                        struct error *err)
{
    static const char *const keys[] = {"actions",   "read_version", "read",
                                       "operation", "batch",        NULL};
    struct transaction *transaction = parser->transaction;
    struct transaction_traits *traits = &transaction->traits;
    const char *operation = NULL;
    json_t *actions = NULL;
    json_t *read = NULL;
    bool batch = true;

    traits->read_version = NO_READ_VERSION;
    if (json_check_keys(request, keys, err) < 0 ||
        json_read_array(request, "actions", JSON_REQUIRED, &actions, err) < 0 ||
        json_read_int(request, "read_version", JSON_OPTIONAL, &traits->read_version, err) < 0 ||
        json_read_object(request, "read", JSON_OPTIONAL, &read, err) < 0 ||
        json_read_text(request, "operation", JSON_OPTIONAL, &operation, err) < 0 ||
        json_read_bool(request, "batch", JSON_OPTIONAL, &batch, err) < 0)
        return -1;
    if (json_integer_value(json_object_get(request, "read_version")) < 0)
        return error_set(err, ERR_INVALID_COMMIT, "'read_version' must be an integer from 0");
    if (read && read_read_set(parser, read, err) < 0)
        return error_wrap(err, "'read'");
    transaction->read_whole_table = !read && traits->read_version != NO_READ_VERSION;

    size_t count = json_array_size(actions);
    if (count > TRANSACTION_ACTIONS_MAX)
        return error_set(err, ERR_INVALID_COMMIT, "a commit has at most %d actions, not %zu",
                         TRANSACTION_ACTIONS_MAX, count);
    transaction->files = xcalloc(count + 1, sizeof(*transaction->files));
    transaction->others = xcalloc(count + 1, sizeof(*transaction->others));
    for (size_t i = 0; i < count; i++)
        if (read_action(parser, i, json_array_get(actions, i), err) < 0)
            return -1;
    if (transaction->file_count + transaction->other_count == 0) {
        if (!author->is_worker || !transaction->commit_info)
            return error_set(err, ERR_INVALID_COMMIT, "'actions' holds nothing to commit");
        batch = false;
    }

    transaction->by_worker = author->is_worker;
    classify(parser, batch);
    traits->digest = digest_request(actions, traits->read_version);
    commit_info_prepare(transaction, operation, author);
    traits->size_bytes += transaction->other_lines.length + strlen(transaction->history_entry);
    return 0;
}

int transaction_parse(json_t *request, const char *table, const struct author *author,
                      struct transaction **ret_transaction, struct error *err)
{
    CLEANUP(parser_done)
    struct parser parser = {.transaction = xcalloc(1, sizeof(struct transaction))};

    parser.transaction->table = xstrdup(table);
    if (read_request(&parser, request, author, err) < 0) {
        if (err->kind == ERR_INVALID_ARGUMENT)
            err->kind = ERR_INVALID_COMMIT;
        return -1;
    }
    *ret_transaction = TAKE(parser.transaction);
    return 0;
}

void transaction_free(struct transaction *transaction)
{
    if (!transaction)
        return;
    for (size_t i = 0; i < transaction->file_count; i++) {
        struct file_change *file = &transaction->files[i];
        free(file->key);
        free(file->vector_key);
        free(file->path_json);
        free(file->fields_json);
        json_decref(file->partition_values);
        buf_done(&file->vector_id);
    }
    for (size_t i = 0; i < transaction->other_count; i++)
        json_decref(transaction->others[i].body);
    free(transaction->files);
    free(transaction->others);
    map_done(&transaction->adds);
    map_done(&transaction->removes);
    map_done(&transaction->change_files);
    map_done(&transaction->applications);
    map_done(&transaction->domains);
    map_done(&transaction->read_files);
    json_decref(transaction->read_partitions);
    json_decref(transaction->commit_info);
    buf_done(&transaction->other_lines);
    text_list_done(&transaction->traits.foreign_paths);
    free(transaction->operation);
    free(transaction->principal);
    free(transaction->history_entry);
    free(transaction->table);
    free(transaction);
}

const struct transaction_traits *transaction_traits(const struct transaction *transaction)
{
    return &transaction->traits;
}

void transaction_each_key(const struct transaction *transaction, file_key_fn *visit, void *context)
{
    for (size_t i = 0; i < transaction->file_count; i++) {
        const struct file_change *file = &transaction->files[i];
        if (file->kind != ACTION_REMOVE)
            visit(context, span_of(file->key));
        if (file->vector_key)
            visit(context, span_of(file->vector_key));
    }
}
