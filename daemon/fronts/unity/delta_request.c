#include "daemon/fronts/unity/delta_request.h"

#include "daemon/fronts/unity/delta_body.h"

static const struct {
    const char *name;
    const char *key; /* of its argument */
    json_type type;
    const char *type_name;
} actions[UPDATE_ACTION_COUNT] = {
    [UPDATE_ADD_COMMIT] = {"add-commit", "commit", JSON_OBJECT, "an object"},
    [UPDATE_PUBLISHED_VERSION] = {"set-latest-backfilled-version", "latest-published-version",
                                  JSON_INTEGER, "a whole number"},
    [UPDATE_SNAPSHOT_VERSION] = {"update-metadata-snapshot-version", "last-commit-version",
                                 JSON_INTEGER, "a whole number"},
    [UPDATE_SET_PROPERTIES] = {"set-properties", "updates", JSON_OBJECT, "an object"},
    [UPDATE_REMOVE_PROPERTIES] = {"remove-properties", "removals", JSON_ARRAY, "an array of names"},
    [UPDATE_COMMENT] = {"set-table-comment", "comment", JSON_STRING, "a string"},
    [UPDATE_COLUMNS] = {"set-columns", "columns", JSON_OBJECT, "an object"},
    [UPDATE_PARTITION_COLUMNS] = {"set-partition-columns", "partition-columns", JSON_ARRAY,
                                  "an array of names"},
    [UPDATE_PROTOCOL] = {"set-protocol", "protocol", JSON_OBJECT, "an object"},
    [UPDATE_SET_DOMAINS] = {"set-domain-metadata", "updates", JSON_OBJECT, "an object"},
    [UPDATE_REMOVE_DOMAINS] = {"remove-domain-metadata", "domains", JSON_ARRAY,
                               "an array of names"},
};

static int read_requirement(const json_t *given, struct table_update *update, struct error *err)
{
    const char *type = json_get_text(given, "type");
    bool is_etag = text_equal(type, "assert-etag");
    const char **value = is_etag ? &update->etag : &update->uuid;

    if (!is_etag && !text_equal(type, "assert-table-uuid"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'type' must be assert-table-uuid or assert-etag");
    if (*value)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s comes twice", type);
    return json_read_text(given, is_etag ? "etag" : "uuid", JSON_REQUIRED, value, err);
}

static bool has_only_names(const json_t *array)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return false;
    return true;
}

static int read_action(const json_t *given, struct table_update *update, struct error *err)
{
    const char *name = NULL;
    size_t i = 0;

    if (json_read_text(given, "action", JSON_REQUIRED, &name, err) < 0)
        return -1;
    while (i < UPDATE_ACTION_COUNT && !text_equal(actions[i].name, name))
        i++;
    if (i == UPDATE_ACTION_COUNT)
        return error_set(err, ERR_INVALID_ARGUMENT, "there is no action '%.100s'", name);
    if (update->values[i])
        return error_set(err, ERR_INVALID_ARGUMENT, "%s comes twice", name);

    json_t *value = json_object_get(given, actions[i].key);
    if (!value || json_typeof(value) != actions[i].type || !has_only_names(value))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s needs '%s', %s", name, actions[i].key,
                         actions[i].type_name);
    update->values[i] = value;
    if (i != UPDATE_ADD_COMMIT)
        return 0;
    return check_no_uniform(given, err) < 0
               ? -1
               : named_commit_read(value, "file-name", &update->commit, err);
}

/* The first of the array `names` that is a key of `object`, or NULL. */
static const char *first_key_among(const json_t *object, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (json_object_get(object, name))
            return name;
    }
    return NULL;
}

int table_update_read(const json_t *body, struct table_update *update, struct error *err)
{
    json_t *const *values = update->values;
    json_t *requirements = NULL;
    json_t *updates = NULL;
    json_t *item = NULL;
    size_t i = 0;

    if (json_read_array(body, "requirements", JSON_REQUIRED, &requirements, err) < 0 ||
        json_read_array(body, "updates", JSON_REQUIRED, &updates, err) < 0)
        return -1;
    json_array_foreach (requirements, i, item)
        if (read_requirement(item, update, err) < 0)
            return error_wrap(err, "requirements[%zu]", i);
    json_array_foreach (updates, i, item)
        if (read_action(item, update, err) < 0)
            return error_wrap(err, "updates[%zu]", i);
    if (!update->uuid)
        return error_set(err, ERR_INVALID_ARGUMENT, "'requirements' must have assert-table-uuid");
    if (json_array_size(updates) == 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "'updates' is empty");

    const char *both =
        first_key_among(values[UPDATE_SET_PROPERTIES], values[UPDATE_REMOVE_PROPERTIES]);
    if (!both)
        both = first_key_among(values[UPDATE_SET_DOMAINS], values[UPDATE_REMOVE_DOMAINS]);
    if (both)
        return error_set(err, ERR_INVALID_ARGUMENT, "'%.200s' is both set and removed", both);
    return 0;
}

static bool has_all(const json_t *array, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        size_t at = 0;
        while (at < json_array_size(array) &&
               !json_equal(json_array_get(array, at), json_array_get(items, i)))
            at++;
        if (at == json_array_size(array))
            return false;
    }
    return true;
}

static bool same_protocol(const json_t *given, const json_t *action)
{
    static const char *const keys[][2] = {{"min-reader-version", "minReaderVersion"},
                                          {"min-writer-version", "minWriterVersion"},
                                          {"reader-features", "readerFeatures"},
                                          {"writer-features", "writerFeatures"}};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const json_t *asked = json_object_get(given, keys[i][0]);
        const json_t *held = json_object_get(action, keys[i][1]);
        if (json_integer_value(asked) != json_integer_value(held) || !has_all(asked, held) ||
            !has_all(held, asked))
            return false;
    }
    return true;
}

static bool has_domains(json_t *given, const json_t *domains)
{
    const char *domain = NULL;
    json_t *asked = NULL;
    struct error ignored;

    json_object_foreach (given, domain, asked) {
        const char *text = json_get_text(domains, domain);
        json_auto_t *held = NULL;
        const char *key = NULL;
        json_t *value = NULL;

        if (!json_is_null(asked) &&
            (!text || json_parse_object(text, strlen(text), &held, &ignored) < 0))
            return false;
        json_object_foreach (asked, key, value)
            if (!json_equal(value, json_object_get(held, key)))
                return false;
    }
    return true;
}

static int needs_commit(enum update_action action, struct error *err)
{
    return error_set(
        err, ERR_INVALID_ARGUMENT,
        "%s differs from the table's log, and must come with the commit that changes it",
        actions[action].name);
}

static int check_structure(json_t *const *values, const struct snapshot *snapshot,
                           struct error *err)
{
    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    json_auto_t *domains = snapshot_domains(snapshot);
    json_auto_t *columns = NULL;

    if (values[UPDATE_COLUMNS] && delta_columns(snapshot, &columns, err) < 0)
        return -1;
    if (columns && !json_equal(values[UPDATE_COLUMNS], columns))
        return needs_commit(UPDATE_COLUMNS, err);
    if (values[UPDATE_PARTITION_COLUMNS] &&
        !json_equal(values[UPDATE_PARTITION_COLUMNS],
                    json_object_get(summary->metadata, "partitionColumns")))
        return needs_commit(UPDATE_PARTITION_COLUMNS, err);
    if (values[UPDATE_PROTOCOL] && !same_protocol(values[UPDATE_PROTOCOL], summary->protocol))
        return needs_commit(UPDATE_PROTOCOL, err);
    if (!has_domains(values[UPDATE_SET_DOMAINS], domains))
        return needs_commit(UPDATE_SET_DOMAINS, err);
    if (first_key_among(domains, values[UPDATE_REMOVE_DOMAINS]))
        return needs_commit(UPDATE_REMOVE_DOMAINS, err);
    return 0;
}

int table_update_compare(const struct table_update *update, const struct snapshot *snapshot,
                         json_t **ret_changes, struct error *err)
{
    const json_t *metadata = snapshot_summary(snapshot)->metadata;
    json_auto_t *properties = json_copy(json_object_get(metadata, "configuration"));
    const char *comment = json_string_value(update->values[UPDATE_COMMENT]);
    const char *description = json_get_text(metadata, "description");
    json_auto_t *set = json_object();
    json_auto_t *unset = json_array();
    const char *key = NULL;
    json_t *value = NULL;
    size_t i = 0;

    if (check_structure(update->values, snapshot, err) < 0)
        return -1;
    json_object_foreach (update->values[UPDATE_SET_PROPERTIES], key, value)
        if (!json_equal(value, json_object_get(properties, key)))
            json_object_set(set, key, value);
    json_array_foreach (update->values[UPDATE_REMOVE_PROPERTIES], i, value)
        if (json_object_del(properties, json_string_value(value)) == 0)
            json_array_append(unset, value);
    if (text_equal(comment, description ? description : ""))
        comment = NULL;
    *ret_changes = json_pack("{sO* sO* ss*}", "set_properties",
                             json_object_size(set) > 0 ? set : NULL, "unset_properties",
                             json_array_size(unset) > 0 ? unset : NULL, "comment", comment);
    return 0;
}
