#include "daemon/maintenance/optimize/selection.h"

#include "lib/parallel.h"
#include "proto/data/binding.h"
#include "proto/predicate/predicate.h"

#define FOOTERS_AT_ONCE 8
#define SUSPECTS_MAX 256

/* A file whose footer must tell whether it has a dropped column. */
struct suspect {
    struct live_entry file;
    int verdict; /* 1 if it has, or -1 */
    struct error err;
};

struct selection {
    struct pass *pass;
    struct predicate *predicate;
    struct unpacker unpacker;
    struct buf scratch;
    struct suspect *suspects;
    size_t suspect_count;
};

static void selection_done(struct selection *selection)
{
    predicate_free(selection->predicate);
    unpacker_done(&selection->unpacker);
    buf_done(&selection->scratch);
    free(selection->suspects);
}

static bool is_partition_column(const struct table_config *config, const struct parquet_node *leaf)
{
    for (size_t i = 0; !leaf->parent->parent && i < config->partition_count; i++)
        if (text_equal(config->partition_columns[i].physical_name, leaf->name))
            return true;
    return false;
}

/* Returns 1 if the file has a column that a rewrite would leave out. */
static int has_dropped_column(const struct layout *layout, const struct parquet_file *file,
                              struct error *err)
{
    CLEANUP(freep) bool *is_read = xcalloc(file->column_count + 1, sizeof(*is_read));
    struct bound_column *columns = NULL;

    if (binding_new(layout, file, FILE_STORED, &columns, err) < 0)
        return -1;
    for (size_t i = 0; i < layout->file_column_count; i++)
        if (!columns[i].is_missing && columns[i].source != NO_SOURCE)
            is_read[columns[i].source] = true;
    binding_free(columns, layout->column_count);
    for (size_t i = 0; i < file->column_count; i++)
        if (!is_read[i] && !is_partition_column(layout->config, file->columns[i]))
            return 1;
    return 0;
}

static void examine(void *context, size_t index)
{
    const struct selection *selection = context;
    const struct table_log *log = &selection->pass->campaign->task->log;
    struct suspect *suspect = &selection->suspects[index];
    struct span key = suspect->file.key;
    CLEANUP(stored_object_done) struct stored_object object = {0};
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;

    stored_object_assume(&object, log->store,
                         xasprintf("%s/%.*s", log->table, (int)key.length, key.data),
                         suspect->file.number);
    suspect->verdict = parquet_open(&object.source, &file, &suspect->err) < 0
                           ? -1
                           : has_dropped_column(selection->pass->layout, file, &suspect->err);
}

static void offer(struct selection *selection, const struct live_entry *file)
{
    struct error why;

    if (packing_offer(&selection->pass->packing, file, &why) < 0)
        campaign_skip(selection->pass->campaign, file, why.message);
}

static int examine_suspects(struct selection *selection, struct error *err)
{
    run_in_parallel(selection->suspect_count, FOOTERS_AT_ONCE, examine, selection);
    for (size_t i = 0; i < selection->suspect_count; i++) {
        struct suspect *suspect = &selection->suspects[i];

        if (suspect->verdict < 0 && !is_fault_of_file(&suspect->err)) {
            *err = suspect->err;
            return -1;
        }
        live_entry_unpack(&suspect->file, &selection->unpacker);
        if (suspect->verdict < 0)
            campaign_skip(selection->pass->campaign, &suspect->file, suspect->err.message);
        else if (suspect->verdict > 0)
            offer(selection, &suspect->file);
    }
    selection->suspect_count = 0;
    return 0;
}

static int suspect(struct selection *selection, const struct live_entry *file, struct error *err)
{
    struct error why;

    if (packing_check_file(selection->pass->snapshot, file, &why) < 0) {
        campaign_skip(selection->pass->campaign, file, why.message);
        return 0;
    }
    if (!selection->suspects)
        selection->suspects = xcalloc(SUSPECTS_MAX, sizeof(*selection->suspects));
    selection->suspects[selection->suspect_count++].file = live_entry_of(file->packed);
    return selection->suspect_count < SUSPECTS_MAX ? 0 : examine_suspects(selection, err);
}

/* The names of the job's own files have its id. */
static bool is_in_scope(struct selection *selection, const struct live_entry *file)
{
    const struct campaign *campaign = selection->pass->campaign;
    struct buf *key = &selection->scratch;
    struct live_entry first;

    buf_truncate(key, 0);
    buf_append(key, file->key.data, file->key.length);
    return !map_get(&campaign->spared, buf_text(key)) &&
           (live_set_find(&campaign->first->files, file->key, &first) ||
            strstr(buf_text(key), campaign->task->id));
}

static bool may_match(struct selection *selection, const struct live_entry *file)
{
    struct buf *line = &selection->scratch;

    if (!selection->predicate)
        return true;
    buf_truncate(line, 0);
    buf_append(line, file->body.data, file->body.length);
    buf_putc(line, '\n');
    predicate_filter(selection->predicate, line);
    return line->length > 0;
}

int selection_offer(struct pass *pass, struct error *err)
{
    const struct campaign_request *request = &pass->campaign->request;
    const struct snapshot *snapshot = pass->snapshot;
    CLEANUP(selection_done) struct selection selection = {.pass = pass};
    struct live_entry file;
    int64_t seen = 0;

    if (request->where && predicate_parse(request->where, snapshot, &selection.predicate, err) < 0)
        return -1;
    for (size_t cursor = 0; live_set_next(&snapshot->files, &cursor, &file);) {
        task_progress(pass->campaign->task, "choosing files", seen++, snapshot->summary.num_files);
        if (!is_in_scope(&selection, &file))
            continue;
        live_entry_unpack(&file, &selection.unpacker);
        if (!may_match(&selection, &file))
            continue;
        /* Only column mapping lets a column be dropped. */
        if (!request->purges || file.variant.length > 0)
            offer(&selection, &file);
        else if (snapshot->config->mapping != MAPPING_NONE && suspect(&selection, &file, err) < 0)
            return -1;
    }
    return examine_suspects(&selection, err);
}
