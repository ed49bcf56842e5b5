#include "daemon/maintenance/data/data_file.h"

#include <pthread.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/random.h"
#include "lib/uri.h"
#include "proto/data/partition_text.h"
#include "proto/data/stats.h"

#define PROPERTY_CODEC "delta.parquet.compression.codec"
#define PROPERTY_FORMAT_VERSION "delta.parquet.format.version"
#define ROW_GROUP_BYTES_MAX (64 * MIB) /* compressed */
#define STEPS_PER_ROW_GROUP 4
#define FILE_BYTES (256 * MIB)
/* The rest is for the input, for buffers that double as they grow, and for the upload's part. */
#define MEMORY_PER_ROW_GROUP_BYTE 6

/* The only way to tell Spark 3 which calendar a file has. Without it, Spark refuses to read dates
 * before 1582 and timestamps before 1900. */
static const struct parquet_property modern_calendar = {"org.apache.spark.version", "3.5.0"};

struct data_output {
    const struct task *task;
    const struct layout *layout;
    json_t *clustering_columns;
    bool data_change;

    pthread_mutex_t lock;
    json_t *actions;
    struct text_list urls;
};

struct data_writer {
    struct data_output *output;
    json_t *partition_values;
    struct data_limits limits;
    json_t *adds;

    /* Of the open file. */
    bool has_rows; /* set by whichever thread writes the first column */
    char *key;
    struct store_upload *upload;
    struct parquet_writer *parquet;
};

struct data_output *data_output_new(const struct task *task, const struct layout *layout,
                                    const struct snapshot *base, bool data_change)
{
    struct data_output *output = xmalloc(sizeof(*output));

    *output = (struct data_output){.task = task,
                                   .layout = layout,
                                   .clustering_columns = stats_clustering_columns(base),
                                   .data_change = data_change,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .actions = json_array()};
    return output;
}

void data_output_free(struct data_output *output)
{
    if (!output)
        return;
    json_decref(output->clustering_columns);
    json_decref(output->actions);
    text_list_done(&output->urls);
    free(output);
}

json_t *data_output_actions(const struct data_output *output)
{
    return output->actions;
}

void data_output_discard(struct data_output *output)
{
    const struct text_list *urls = &output->urls;
    struct error err;

    if (urls->count > 0 && store_remove(output->task->log.store, (const char *const *)urls->items,
                                        urls->count, &err) < 0)
        log_warning("files that no commit names are left for VACUUM: %s", err.message);
    text_list_done(&output->urls);
    json_array_clear(output->actions);
}

struct data_limits data_limits_within(size_t memory_bytes)
{
    size_t share = MIN(memory_bytes / MEMORY_PER_ROW_GROUP_BYTE, ROW_GROUP_BYTES_MAX);

    return (struct data_limits){share, share / STEPS_PER_ROW_GROUP, FILE_BYTES};
}

struct data_limits data_limits_for(const struct task *task, unsigned writers)
{
    return data_limits_within(task->memory_bytes / writers);
}

struct data_writer *data_writer_new(struct data_output *output, json_t *partition_values,
                                    struct data_limits limits)
{
    struct data_writer *writer = xmalloc(sizeof(*writer));

    *writer = (struct data_writer){
        .output = output,
        .partition_values = partition_values ? json_deep_copy(partition_values) : json_object(),
        .limits = limits,
        .adds = json_array(),
    };
    return writer;
}

static void close_file(struct data_writer *writer)
{
    parquet_writer_free(TAKE(writer->parquet));
    store_upload_free(TAKE(writer->upload));
    free(TAKE(writer->key));
    writer->has_rows = false;
}

void data_writer_free(struct data_writer *writer)
{
    if (!writer)
        return;
    close_file(writer);
    json_decref(writer->partition_values);
    json_decref(writer->adds);
    free(writer);
}

json_t *data_writer_adds(const struct data_writer *writer)
{
    return writer->adds;
}

/* The specification lets a writer use its default for a codec that it lacks. */
enum parquet_codec data_codec(const struct table_config *config)
{
    const json_t *properties = config->properties;

    if (property_is(properties, PROPERTY_CODEC, "uncompressed") ||
        property_is(properties, PROPERTY_CODEC, "none"))
        return PARQUET_UNCOMPRESSED;
    return property_is(properties, PROPERTY_CODEC, "snappy") ? PARQUET_SNAPPY : PARQUET_ZSTD;
}

/* Spark before 3.3 cannot read that encoding, so only a rewrite uses it, and a table can refuse. */
static bool packs_deltas(const struct data_output *output)
{
    return !output->data_change &&
           !property_is(output->layout->config->properties, PROPERTY_FORMAT_VERSION, "1.0.0");
}

static int write_to_upload(void *upload, const void *data, size_t length, struct error *err)
{
    return store_upload_write(upload, data, length, err);
}

static int open_file(struct data_writer *writer, struct error *err)
{
    static const char *const suffixes[] = {
        [PARQUET_UNCOMPRESSED] = "", [PARQUET_SNAPPY] = ".snappy", [PARQUET_ZSTD] = ".zstd"};
    struct data_output *output = writer->output;
    const struct table_config *config = output->layout->config;
    enum parquet_codec codec = data_codec(config);
    struct buf key = {0};
    unsigned char nonce[8];
    char nonce_text[2 * sizeof(nonce) + 1];

    /* An earlier attempt of the job may have written, or even committed, files of its own. */
    random_bytes(nonce, sizeof(nonce));
    hex_encode(nonce, sizeof(nonce), nonce_text);
    partition_folder_write(config, writer->partition_values, &key);
    buf_printf(&key, "part-%s-%s%s.parquet", nonce_text, output->task->id, suffixes[codec]);
    writer->key = buf_take(&key);

    char *url = xasprintf("%s/%s", output->task->log.table, writer->key);
    pthread_mutex_lock(&output->lock);
    text_list_add(&output->urls, url);
    pthread_mutex_unlock(&output->lock);
    if (store_upload_begin(output->task->log.store, url, &writer->upload, err) < 0)
        return -1;

    const struct parquet_writer_options options = {.root = &output->layout->file_root,
                                                   .codec = codec,
                                                   .properties = &modern_calendar,
                                                   .property_count = 1,
                                                   .sink = {write_to_upload, writer->upload},
                                                   .packs_deltas = packs_deltas(output)};
    return parquet_writer_new(&options, &writer->parquet, err);
}

static int write_column(void *context, size_t column, const struct parquet_batch *batch,
                        struct error *err)
{
    struct data_writer *writer = context;

    if (column >= writer->output->layout->file_column_count)
        return 0;
    if (column == 0)
        writer->has_rows = true;
    return parquet_write(writer->parquet, column, batch, err);
}

int data_writer_begin(struct data_writer *writer, struct row_sink *ret_sink, struct error *err)
{
    if (!writer->parquet && open_file(writer, err) < 0)
        return -1;
    *ret_sink = (struct row_sink){write_column, writer};
    return 0;
}

int data_writer_end(struct data_writer *writer, struct error *err)
{
    size_t buffered = parquet_writer_buffered(writer->parquet);

    if (buffered < writer->limits.row_group_bytes &&
        parquet_writer_bytes(writer->parquet) + (int64_t)buffered < writer->limits.file_bytes)
        return 0;
    if (parquet_end_row_group(writer->parquet, err) < 0)
        return -1;
    if (parquet_writer_bytes(writer->parquet) < writer->limits.file_bytes)
        return 0;
    return data_writer_finish(writer, err);
}

static json_t *add_action(const struct data_writer *writer)
{
    const struct layout *layout = writer->output->layout;
    CLEANUP(freep)
    struct parquet_column_stats *columns = xcalloc(layout->file_column_count, sizeof(*columns));
    const struct file_stats stats = {.root = parquet_writer_schema(writer->parquet),
                                     .columns = columns,
                                     .row_count = parquet_writer_rows(writer->parquet),
                                     .clustering_columns = writer->output->clustering_columns};
    CLEANUP(buf_done) struct buf stats_text = {0};
    CLEANUP(buf_done) struct buf path = {0};

    for (size_t i = 0; i < layout->file_column_count; i++)
        columns[i] = parquet_writer_stats(writer->parquet, i);
    stats_write(layout->config, &stats, &stats_text);
    uri_encode(&path, writer->key, "/=");
    return json_pack("{s{ss sO sI sI sb ss}}", "add", "path", buf_text(&path), "partitionValues",
                     writer->partition_values, "size",
                     (json_int_t)parquet_writer_bytes(writer->parquet), "modificationTime",
                     (json_int_t)clock_wall_ms(), "dataChange", writer->output->data_change,
                     "stats", buf_text(&stats_text));
}

int data_writer_finish(struct data_writer *writer, struct error *err)
{
    struct data_output *output = writer->output;

    if (!writer->has_rows) {
        close_file(writer);
        return 0;
    }
    if (parquet_finish(writer->parquet, err) < 0 || store_upload_finish(writer->upload, err) < 0)
        return -1;

    json_t *action = add_action(writer);
    if (!action)
        return error_set(err, ERR_INTERNAL, "the statistics of %s are not UTF-8", writer->key);
    json_array_append(writer->adds, json_object_get(action, "add"));
    pthread_mutex_lock(&output->lock);
    json_array_append_new(output->actions, action);
    pthread_mutex_unlock(&output->lock);
    close_file(writer);
    return 0;
}
