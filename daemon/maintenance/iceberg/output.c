#include "daemon/maintenance/iceberg/output.h"

#include <inttypes.h>

#include "daemon/maintenance/iceberg/names.h"
#include "lib/clock.h"
#include "lib/location.h"
#include "lib/parallel.h"
#include "lib/parquet/parquet.h"
#include "lib/random.h"
#include "proto/iceberg/metadata.h"
#include "proto/path.h"

#define FOOTERS_AT_ONCE 32
#define FOOTERS_PER_BATCH 1024
/* So many small manifests are merged. */
#define SMALL_MANIFESTS_MAX 8

struct new_file {
    char *url;
    int64_t size;
    int64_t rows; /* by its footer */
    bool has_int96;
    struct buf add;
};

void output_start(struct output *output, const struct task *task, struct iceberg_mapping *mapping,
                  int64_t sequence, const json_t *previous)
{
    *output = (struct output){
        .task = task,
        .mapping = mapping,
        .target = {.mapping = mapping,
                   .snapshot_id = (int64_t)random_below(EXPORT_NUMBER_MAX) + 1,
                   .sequence = sequence,
                   .schema_id = iceberg_schema_id(mapping, previous)},
        .describer = iceberg_describer_new(mapping),
        .waiting = xcalloc(FOOTERS_PER_BATCH, sizeof(struct new_file)),
    };
}

static void forget_waiting(struct output *output)
{
    for (; output->waiting_count > 0; output->waiting_count--) {
        free(output->waiting[output->waiting_count - 1].url);
        buf_done(&output->waiting[output->waiting_count - 1].add);
    }
}

void output_done(struct output *output)
{
    struct error ignored; /* a sweep takes what is left */

    if (output->written.count > 0)
        store_remove(output->task->log.store, (const char *const *)output->written.items,
                     output->written.count, &ignored);
    text_list_done(&output->written);
    forget_waiting(output);
    free(output->waiting);
    manifest_draft_free(output->draft);
    iceberg_describer_free(output->describer);
    iceberg_index_done(&output->index);
    iceberg_mapping_free(output->mapping);
    *output = (struct output){0};
}

static char *url_of(const struct output *output, size_t number)
{
    const struct task *task = output->task;

    return export_avro_url(task->log.table, task->id, output->target.snapshot_id, number);
}

static int put(const struct task *task, const char *url, const struct buf *bytes, struct error *err)
{
    struct store_write write = {.url = url, .data = bytes->data, .length = bytes->length};

    if (task_permit(task, err) < 0)
        return -1;
    return store_put(task->log.store, &write, err);
}

static int put_avro(struct output *output, size_t number, const struct buf *bytes,
                    struct error *err)
{
    CLEANUP(freep) char *url = url_of(output, number);

    if (put(output->task, url, bytes, err) < 0)
        return -1;
    text_list_add(&output->written, TAKE(url));
    return 0;
}

static int end_manifest(struct output *output, struct error *err)
{
    CLEANUP(manifest_draft_freep) struct manifest_draft *draft = TAKE(output->draft);
    CLEANUP(buf_done) struct buf bytes = {0};

    if (!draft)
        return 0;
    size_t number = EXPORT_FIRST_MANIFEST + output->manifests_written++;
    CLEANUP(freep) char *url = url_of(output, number);
    struct iceberg_manifest manifest = manifest_draft_finish(draft, url, &bytes);

    iceberg_index_add(&output->index, &manifest);
    return put_avro(output, number, &bytes, err);
}

/* Leaves a draft that takes one more file. */
static int make_room(struct output *output, struct error *err)
{
    if (output->draft && manifest_draft_is_full(output->draft) && end_manifest(output, err) < 0)
        return -1;
    if (!output->draft)
        output->draft = manifest_draft_new(&output->target);
    return 0;
}

static int read_footer(void *context, size_t index, struct error *err)
{
    const struct output *output = context;
    struct new_file *file = &output->waiting[index];
    CLEANUP(stored_object_done) struct stored_object object = {0};
    CLEANUP(parquet_closep) struct parquet_file *parquet = NULL;

    stored_object_assume(&object, output->task->log.store, xstrdup(file->url), file->size);
    if (parquet_open(&object.source, &parquet, err) < 0) {
        if (err->kind == ERR_NOT_FOUND)
            error_format(err, ERR_CORRUPT_LOG,
                         "the data file %.600s is missing; `deltactl check` lists all such files",
                         file->url);
        return -1;
    }
    if (iceberg_mapping_admit(output->mapping, parquet->root, err) < 0)
        return error_wrap(err, "file '%.300s'",
                          location_relative(output->task->log.table, file->url));
    file->rows = parquet->row_count;
    file->has_int96 = iceberg_has_int96(parquet->root);
    return 0;
}

struct listing {
    struct output *output;
    const struct new_file *file;
};

/* Iceberg readers answer a count from the manifests, so the footer's overrules the log's. */
static int list_file(void *context, const struct action *add, struct error *err)
{
    const struct listing *listing = context;
    const struct new_file *file = listing->file;
    struct output *output = listing->output;
    struct action counted = *add;
    struct iceberg_data_file described;

    counted.rows = file->rows;
    if (iceberg_describe(output->describer, &counted, &described, err) < 0 ||
        (file->has_int96 && iceberg_check_int96(output->describer, &counted, err) < 0) ||
        make_room(output, err) < 0)
        return -1;
    manifest_draft_add(output->draft, file->url, file->size, &described);
    iceberg_totals_add(&output->added, (struct iceberg_totals){1, file->rows, file->size});
    return 0;
}

static int list_waiting(struct output *output, struct error *err)
{
    const struct task *task = output->task;
    unsigned threads = task->log.store->is_local ? task->threads : FOOTERS_AT_ONCE;

    task_progress(task, "reading footers", output->added.files, output->files_planned);
    if (try_in_parallel(output->waiting_count, threads, read_footer, output, err) < 0)
        return -1;
    for (size_t i = 0; i < output->waiting_count; i++) {
        const struct new_file *file = &output->waiting[i];

        if (actions_read_file(ACTION_ADD, span_of_buf(&file->add), list_file,
                              &(struct listing){output, file}, err) < 0)
            return -1;
    }
    forget_waiting(output);
    return 0;
}

/* A grant on the table gives no right to a file outside it, not even to its footer. */
int output_screen(void *context, const struct action *add, struct error *err)
{
    struct output *output = context;
    bool is_foreign = false;
    CLEANUP(freep) char *url = file_action_url(output->task->log.table, add, &is_foreign);
    struct iceberg_data_file described;

    if (is_foreign || path_check_confined(add->subject, err) < 0 || !utf8_valid(url, strlen(url)))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "file '%.*s' is outside the table's folder, or its name is not UTF-8; "
                         "copy the rows into a new table",
                         (int)MIN(add->subject.length, 300), add->subject.data);
    output->files_planned++;
    return add->vector_type ? iceberg_describe(output->describer, add, &described, err) : 0;
}

int output_add(void *context, const struct action *add, struct error *err)
{
    struct output *output = context;
    struct new_file *file = &output->waiting[output->waiting_count++];

    *file = (struct new_file){.url = file_action_url(output->task->log.table, add, NULL),
                              .size = add->number};
    buf_append(&file->add, add->body.data, add->body.length);
    return output->waiting_count == FOOTERS_PER_BATCH ? list_waiting(output, err) : 0;
}

static int read_entries(const struct output *output, const struct iceberg_manifest *manifest,
                        struct iceberg_entries *entries, struct error *err)
{
    CLEANUP(buf_done) struct buf bytes = {0};

    if (iceberg_file_read(&output->task->log, manifest->url, &bytes, err) < 0)
        return -1;
    struct digest digest = digest_of(bytes.data, bytes.length);

    if (!digest_equal(&digest, &manifest->digest) ||
        !iceberg_entries_read(output->mapping, &bytes, entries))
        return error_set(err, ERR_NOT_FOUND, "%s is damaged", manifest->url);
    return 0;
}

/* Returns 1 if the manifest's files that stay have gone into new manifests, or 0 if it stands. */
static int dissolve(struct output *output, const struct iceberg_manifest *manifest, bool merges,
                    const struct changes *changes, struct error *err)
{
    CLEANUP(iceberg_entries_done) struct iceberg_entries entries = {0};
    size_t kept = 0;

    if (!merges && !changes_may_displace_from(changes, manifest))
        return 0;
    if (read_entries(output, manifest, &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.count; i++) {
        if (changes_displace(changes, entries.items[i].url))
            iceberg_totals_add(&output->removed, entries.items[i].totals);
        else
            entries.items[kept++] = entries.items[i];
    }
    if (!merges && kept == entries.count)
        return 0;
    for (size_t i = 0; i < kept; i++) {
        if (make_room(output, err) < 0)
            return -1;
        manifest_draft_keep(output->draft, &entries.items[i]);
    }
    return 1;
}

int output_inherit(struct output *output, struct iceberg_index *base, const struct changes *changes,
                   struct error *err)
{
    size_t small = 0;

    for (size_t i = 0; i < base->count; i++)
        small += base->manifests[i].is_small;
    for (size_t i = 0; i < base->count; i++) {
        struct iceberg_manifest *manifest = &base->manifests[i];
        bool merges = manifest->is_small && small >= SMALL_MANIFESTS_MAX;
        int dissolved = dissolve(output, manifest, merges, changes, err);

        if (dissolved < 0)
            return -1;
        if (!dissolved)
            iceberg_index_add(&output->index, manifest);
        task_progress(output->task, "rewriting manifests", (int64_t)i, (int64_t)base->count);
    }
    return 0;
}

static void summarize(json_t *summary, struct iceberg_totals totals, const char *const keys[3])
{
    json_object_set_new(summary, keys[0], json_sprintf("%" PRId64, totals.files));
    json_object_set_new(summary, keys[1], json_sprintf("%" PRId64, totals.rows));
    json_object_set_new(summary, keys[2], json_sprintf("%" PRId64, totals.bytes));
}

int output_finish(struct output *output, json_t *summary, struct error *err)
{
    const struct table_config *config = output->mapping->config;
    CLEANUP(buf_done) struct buf list = {0};
    CLEANUP(buf_done) struct buf index = {0};

    if (list_waiting(output, err) < 0 || end_manifest(output, err) < 0)
        return -1;
    output->index.state =
        json_pack("{sO sO so}", "protocol", config->protocol_action, "metaData",
                  config->metadata_action, "mapping", iceberg_mapping_state(output->mapping));
    iceberg_list_write(&output->target, &output->index, &list);
    iceberg_index_write(&output->index, &index);

    struct digest digest = digest_of(index.data, index.length);
    json_object_set_new(summary, EXPORT_INDEX_KEY, json_string(digest_hex(&digest).text));
    summarize(summary, output->added,
              (const char *[]){"added-data-files", "added-records", "added-files-size"});
    summarize(summary, output->removed,
              (const char *[]){"deleted-data-files", "deleted-records", "removed-files-size"});
    summarize(summary, iceberg_index_totals(&output->index),
              (const char *[]){"total-data-files", "total-records", "total-files-size"});
    summarize(
        summary, (struct iceberg_totals){0},
        (const char *[]){"total-delete-files", "total-position-deletes", "total-equality-deletes"});
    if (put_avro(output, EXPORT_LIST, &list, err) < 0)
        return -1;
    return put_avro(output, EXPORT_INDEX, &index, err);
}

int output_publish(struct output *output, int64_t version, int64_t commit_ms, json_t *summary,
                   const json_t *parent, struct iceberg_export *ret_export, struct error *err)
{
    const char *table = output->task->log.table;
    CLEANUP(freep) char *list_url = url_of(output, EXPORT_LIST);
    CLEANUP(buf_done) struct buf bytes = {0};
    json_auto_t *metadata = iceberg_metadata_new(&(struct iceberg_revision){
        &output->target, table, list_url, summary, commit_ms, clock_wall_ms(), parent});
    const json_t *snapshots = json_object_get(metadata, "snapshots");

    json_object_set_new(json_object_get(metadata, "properties"), EXPORT_FORMAT_PROPERTY,
                        json_string(EXPORT_FORMAT));
    json_append(&bytes, metadata);
    CLEANUP(freep) char *url = export_metadata_url(table, output->target.sequence, version, &bytes);

    text_list_done(&output->written); /* a put that fails may still land */
    if (put(output->task, url, &bytes, err) < 0)
        return -1;
    *ret_export =
        (struct iceberg_export){TAKE(url), TAKE(metadata), version,
                                json_array_get(snapshots, json_array_size(snapshots) - 1)};
    return 0;
}
