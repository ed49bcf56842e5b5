#include "daemon/catalog/namespaces.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "daemon/access.h"
#include "daemon/catalog/internal.h"
#include "daemon/mirror/mirror.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"

static const char *kind_of(const char *name)
{
    return strchr(name, '.') ? "schema" : "catalog";
}

static bool is_built_in(const char *name)
{
    return text_equal(name, "main") || text_equal(name, "main.default");
}

int namespace_name_parse(const char *catalog, const char *schema, char **ret_name,
                         struct error *err)
{
    CLEANUP(freep) char *name = schema ? xasprintf("%s.%s", catalog, schema) : xstrdup(catalog);

    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (strchr(catalog, '.') || !namespace_name_is_valid(name))
        return error_set(
            err, ERR_INVALID_ARGUMENT,
            "'%.300s' is no %s name: each part has 1 to %d letters, digits, '_' or '-'", name,
            schema ? "schema" : "catalog", NAME_PART_BYTES_MAX);
    *ret_name = TAKE(name);
    return 0;
}

/* NULL unless it was created and not dropped. */
static json_t *find_record(const struct catalog *catalog, const char *name)
{
    json_t *record = json_object_get(catalog->namespaces, name);

    return json_is_false(json_object_get(record, "removed")) ? record : NULL;
}

/* With a `reader`, only a table that it may read counts. */
static bool has_table(const struct catalog *catalog, const char *prefix,
                      const struct principal *reader)
{
    for (const struct table *table = catalog_after(catalog, prefix);
         table && text_after(table->name, prefix); table = catalog_after(catalog, table->name))
        if (!reader || may_access_table(reader, VERB_READ, table))
            return true;
    return false;
}

static bool has_contents(const struct catalog *catalog, const char *name)
{
    CLEANUP(freep) char *prefix = xasprintf("%s.", name);
    const char *other = NULL;
    json_t *record = NULL;

    if (has_table(catalog, prefix, NULL))
        return true;
    json_object_foreach (catalog->namespaces, other, record)
        if (text_after(other, prefix) && find_record(catalog, other))
            return true;
    return false;
}

static bool exists(const struct catalog *catalog, const char *name)
{
    return is_built_in(name) || find_record(catalog, name) || has_contents(catalog, name);
}

static bool is_granted(const struct catalog *catalog, const struct principal *principal,
                       const char *name)
{
    CLEANUP(freep) char *prefix = xasprintf("%s.", name);

    for (size_t i = 0; i < principal->grant_count; i++) {
        const struct grant *grant = &principal->grants[i];

        if (grant->scope == GRANT_EVERYTHING ||
            (grant->scope == GRANT_NAMES &&
             (table_pattern_matches(grant->target, prefix) || text_after(grant->target, prefix))))
            return true;
    }
    return has_table(catalog, prefix, principal);
}

static bool is_visible(const struct catalog *catalog, const struct principal *principal,
                       const char *name)
{
    return is_built_in(name) || is_granted(catalog, principal, name);
}

bool namespace_is_granted(const struct services *services, const struct principal *principal,
                          const char *name)
{
    return is_granted(services->catalog, principal, name);
}

static struct namespace_info describe(const struct catalog *catalog, const char *name)
{
    const json_t *record = find_record(catalog, name);
    struct namespace_info info = {
        .id = record_derived_id(name),
        .comment = json_get_text(record, "comment"),
        .properties = json_object_get(record, "properties"),
        .creator = json_get_text(record, "creator"),
        .created_ms = json_integer_value(json_object_get(record, "created_ms")),
    };

    snprintf(info.name, sizeof(info.name), "%s", name);
    if (record)
        snprintf(info.id.text, sizeof(info.id.text), "%s", json_get_text(record, "id"));
    return info;
}

static int not_found(const char *name, struct error *err)
{
    return error_set(err, ERR_NOT_FOUND, "%s %s does not exist", kind_of(name), name);
}

int namespace_find(const struct services *services, const struct principal *principal,
                   const char *name, struct namespace_info *ret_info, struct error *err)
{
    if (storages_check_names(services->storages, NULL, err) < 0)
        return -1;
    if (!exists(services->catalog, name) || !is_visible(services->catalog, principal, name))
        return not_found(name, err);
    *ret_info = describe(services->catalog, name);
    return 0;
}

/* `name` up to the end of the part that follows `prefix`. The caller frees it. */
static char *child_of(const char *prefix, const char *name)
{
    size_t length = strlen(prefix);

    return xmemdup(name, length + strcspn(name + length, "."));
}

void namespaces_list(const struct services *services, const struct principal *principal,
                     const char *catalog_name, struct text_list *names)
{
    const struct catalog *catalog = services->catalog;
    CLEANUP(freep) char *prefix = catalog_name ? xasprintf("%s.", catalog_name) : xstrdup("");
    CLEANUP(text_list_done) struct text_list all = {0};
    const struct table *table = catalog_after(catalog, prefix);
    const char *name = NULL;
    json_t *record = NULL;

    if (text_after("main.default", prefix))
        text_list_add(&all, child_of(prefix, "main.default"));
    json_object_foreach (catalog->namespaces, name, record)
        if (text_after(name, prefix) && find_record(catalog, name))
            text_list_add(&all, child_of(prefix, name));
    while (table && text_after(table->name, prefix)) {
        text_list_add(&all, child_of(prefix, table->name));
        /* A slash sorts right after a dot, so this passes over the child's other tables. */
        CLEANUP(freep) char *past = xasprintf("%s/", all.items[all.count - 1]);
        table = catalog_after(catalog, past);
    }
    text_list_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if ((i == 0 || !text_equal(all.items[i], all.items[i - 1])) &&
            is_visible(catalog, principal, all.items[i]))
            text_list_add(names, xstrdup(all.items[i]));
}

struct writing {
    struct catalog *catalog;
    json_t *record;
    int result;
    struct error err;
    namespace_done_fn *done;
    void *context;
};

static void write_record(void *context)
{
    struct writing *writing = context;

    writing->result = mirrors_write(writing->catalog->mirrors, writing->record, &writing->err);
}

static void written(void *context)
{
    CLEANUP(freep) struct writing *writing = context;
    json_auto_t *json = writing->record;
    const struct record record = record_view(json);

    json_object_del(writing->catalog->namespaces_changing, record.key);
    if (writing->result < 0) {
        writing->done(writing->context, NULL, &writing->err);
        return;
    }
    catalog_recover(writing->catalog, json);
    const struct namespace_info info = describe(writing->catalog, record.key);
    writing->done(writing->context, record.removed ? NULL : &info, NULL);
}

static int check_details(const json_t *record, struct error *err)
{
    json_t *properties = json_object_get(record, "properties");
    const char *key = NULL;
    json_t *value = NULL;

    if (properties && !json_is_object(properties))
        return error_set(err, ERR_INVALID_ARGUMENT, "'properties' must be an object");
    json_object_foreach (properties, key, value)
        if (!json_is_string(value))
            return error_set(err, ERR_INVALID_ARGUMENT, "the property '%.100s' is not a string",
                             key);
    size_t bytes = json_string_length(json_object_get(record, "comment")) +
                   (properties ? json_dumpb(properties, NULL, 0, JSON_COMPACT) : 0);
    if (bytes > NAMESPACE_DETAILS_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "a comment and properties have at most %zu KiB together",
                         NAMESPACE_DETAILS_BYTES_MAX / KIB);
    return 0;
}

/* A name's records stay in the storage that has its first, so that their revisions compare. */
static json_t *next_record(const struct services *services, const struct namespace_change *change,
                           bool removed)
{
    const struct catalog *catalog = services->catalog;
    const char *location =
        json_get_text(json_object_get(catalog->namespaces, change->name), "location");
    json_t *record = json_deep_copy(find_record(catalog, change->name));

    if (!record) {
        const struct uuid_text id =
            exists(catalog, change->name) ? record_derived_id(change->name) : random_uuid();

        record = json_pack("{ss ss si ss ss ss sI}", "kind", "namespace", "location",
                           location ? location : services->config->storages[0].url, "revision", 0,
                           "name", change->name, "id", id.text, "creator", change->principal->name,
                           "created_ms", (json_int_t)clock_wall_ms());
    }
    json_object_set_new(record, "removed", json_boolean(removed));
    if (change->comment)
        json_object_set_new(record, "comment", json_string(change->comment));
    if (change->properties && !json_is_null(change->properties))
        json_object_set_new(record, "properties", json_deep_copy(change->properties));
    return record;
}

enum action_on_namespace {
    NAMESPACE_CREATE,
    NAMESPACE_UPDATE,
    NAMESPACE_DROP,
};

static int check_change(const struct services *services, const struct namespace_change *change,
                        enum action_on_namespace action, struct error *err)
{
    const struct catalog *catalog = services->catalog;
    const char *name = change->name;
    CLEANUP(freep) char *pattern = xasprintf("%s.*", name);
    CLEANUP(freep) char *parent = child_of("", name);

    if (authorize_name(change->principal, VERB_WRITE, pattern, err) < 0 ||
        storages_check_names(services->storages, NULL, err) < 0)
        return -1;
    if (json_object_get(catalog->namespaces_changing, name))
        return error_set(err, ERR_UNAVAILABLE, "%s %s is being changed", kind_of(name), name);
    if (action == NAMESPACE_CREATE) {
        if (exists(catalog, name))
            return error_set(err, ERR_ALREADY_EXISTS, "%s %s already exists", kind_of(name), name);
        return strchr(name, '.') && !exists(catalog, parent) ? not_found(parent, err) : 0;
    }
    if (!exists(catalog, name))
        return not_found(name, err);
    if (action == NAMESPACE_DROP && (is_built_in(name) || has_contents(catalog, name)))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s %s %s", kind_of(name), name,
                         is_built_in(name) ? "cannot be dropped" : "is not empty");
    return 0;
}

static void start_change(const struct services *services, const struct namespace_change *change,
                         enum action_on_namespace action, namespace_done_fn *done, void *context)
{
    struct catalog *catalog = services->catalog;
    json_auto_t *record = next_record(services, change, action == NAMESPACE_DROP);
    struct error err = {0};

    if (!record)
        error_format(&err, ERR_INVALID_ARGUMENT, "a name or location is not UTF-8");
    if (!record || check_change(services, change, action, &err) < 0 ||
        check_details(record, &err) < 0) {
        done(context, NULL, &err);
        return;
    }
    struct writing *writing = xmalloc(sizeof(*writing));

    *writing = (struct writing){
        .catalog = catalog, .record = TAKE(record), .done = done, .context = context};
    json_object_set_new(catalog->namespaces_changing, change->name, json_true());
    lane_run(catalog->lane, write_record, written, writing);
}

void namespace_create(const struct services *services, const struct namespace_change *change,
                      namespace_done_fn *done, void *context)
{
    start_change(services, change, NAMESPACE_CREATE, done, context);
}

void namespace_update(const struct services *services, const struct namespace_change *change,
                      namespace_done_fn *done, void *context)
{
    start_change(services, change, NAMESPACE_UPDATE, done, context);
}

void namespace_drop(const struct services *services, const struct namespace_change *change,
                    namespace_done_fn *done, void *context)
{
    start_change(services, change, NAMESPACE_DROP, done, context);
}
