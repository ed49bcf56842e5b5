#include "proto/optimize/exchange.h"

/* The commit takes the rest, and the vector's exact spelling, from the live file. */
static json_t *remove_action(const struct input_file *file)
{
    static const char *const vector_keys[] = {"storageType", "pathOrInlineDv", "offset",
                                              "sizeInBytes", "cardinality"};
    const json_t *vector = file->vector;
    json_t *descriptor = json_is_object(vector) ? json_object() : NULL;

    for (size_t i = 0; descriptor && i < ARRAY_LEN(vector_keys); i++)
        json_object_set(descriptor, vector_keys[i], json_object_get(vector, vector_keys[i]));
    return json_pack("{s{ss sb so*}}", "remove", "path", file->path, "dataChange", false,
                     "deletionVector", descriptor);
}

static int64_t size_of(const json_t *add)
{
    return json_integer_value(json_object_get(add, "size"));
}

void exchange_add(struct exchange *exchange, const struct input_files *old, json_t *new)
{
    struct exchange_counts *counts = &exchange->counts;

    if (!exchange->actions)
        exchange->actions = json_array();
    for (size_t i = 0; i < old->count; i++) {
        const struct input_file *file = &old->items[i];

        json_array_append_new(exchange->actions, remove_action(file));
        counts->files_removed++;
        counts->bytes_removed += file->size;
        counts->vectors_removed += json_is_object(file->vector);
    }
    for (size_t i = 0; i < json_array_size(new); i++) {
        counts->files_added++;
        counts->bytes_added += size_of(json_object_get(json_array_get(new, i), "add"));
    }
    json_array_extend(exchange->actions, new);
}

static json_t *parameters(const struct exchange *exchange)
{
    const struct clustering *clustering = exchange->clustering;
    json_auto_t *none = json_array();
    json_t *predicate = json_pack("[s*]", exchange->where);

    if (exchange->purges)
        return json_pack("{so sb}", "predicate", predicate, "applyPurge", true);
    return json_pack("{so sO sO sb}", "predicate", predicate, "zOrderBy",
                     clustering->count > 0 && !clustering->is_the_tables ? clustering->names : none,
                     "clusterBy", clustering->is_the_tables ? clustering->names : none, "auto",
                     false);
}

static int compare_sizes(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;

    return (*a > *b) - (*a < *b);
}

static json_t *metrics(const struct exchange *exchange)
{
    static const char *const quartiles[] = {"minFileSize", "p25FileSize", "p50FileSize",
                                            "p75FileSize", "maxFileSize"};
    const struct exchange_counts *counts = &exchange->counts;
    CLEANUP(freep) int64_t *sizes = xcalloc((size_t)counts->files_added + 1, sizeof(*sizes));
    size_t count = 0;
    json_t *all = json_pack("{sI sI sI sI sI}", "numAddedFiles", (json_int_t)counts->files_added,
                            "numRemovedFiles", (json_int_t)counts->files_removed, "numAddedBytes",
                            (json_int_t)counts->bytes_added, "numRemovedBytes",
                            (json_int_t)counts->bytes_removed, "numDeletionVectorsRemoved",
                            (json_int_t)counts->vectors_removed);

    for (size_t i = 0; i < json_array_size(exchange->actions); i++) {
        const json_t *add = json_object_get(json_array_get(exchange->actions, i), "add");
        if (add)
            sizes[count++] = size_of(add);
    }
    qsort(sizes, count, sizeof(*sizes), compare_sizes);
    for (size_t i = 0; count > 0 && i < ARRAY_LEN(quartiles); i++)
        json_object_set_new(all, quartiles[i], json_integer(sizes[MIN(count * i / 4, count - 1)]));
    return all;
}

json_t *exchange_request(const struct exchange *exchange, int64_t read_version)
{
    json_t *actions = json_copy(exchange->actions);

    json_array_append_new(actions,
                          json_pack("{s{so so}}", "commitInfo", "operationParameters",
                                    parameters(exchange), "operationMetrics", metrics(exchange)));
    return json_pack("{so sI s{} ss}", "actions", actions, "read_version", (json_int_t)read_version,
                     "read", "operation", exchange->purges ? "REORG" : "OPTIMIZE");
}

void exchange_done(struct exchange *exchange)
{
    json_decref(TAKE(exchange->actions));
}
