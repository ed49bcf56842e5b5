#include "daemon/maintenance/worker/worker.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/maintenance/worker/channel.h"
#include "daemon/maintenance/worker/confine.h"
#include "daemon/maintenance/worker/task.h"
#include "daemon/storage/storage.h"
#include "lib/log.h"

/* A list with more than this is left out of a summary. */
#define SUMMARY_LIST_ITEMS_MAX 20
#define SUMMARY_LIST_BYTES_MAX (4 * KIB)

static int open_store(const struct message *start, const struct start_terms *terms,
                      struct store **ret_store, struct error *err)
{
    const struct buf *parts = start->parts;
    const struct storage_config config = {
        .url = parts[START_STORAGE_URL].data,
        .s3 = {.endpoint = parts[START_ENDPOINT].data,
               .region = parts[START_REGION].data,
               .addressing = terms->addressing,
               .ca_file = parts[START_CA_FILE].data,
               .access_key_id = parts[START_ACCESS_KEY_ID].data,
               .secret_access_key = parts[START_SECRET_ACCESS_KEY].data,
               .session_token = parts[START_SESSION_TOKEN].data,
               .timeout_ms = terms->store_timeout_ms},
    };

    return storage_open_store(&config, ret_store, err);
}

static bool is_long_list(const json_t *value)
{
    return json_is_array(value) &&
           (json_array_size(value) > SUMMARY_LIST_ITEMS_MAX ||
            json_dumpb(value, NULL, 0, JSON_COMPACT) > SUMMARY_LIST_BYTES_MAX);
}

static int write_whole_result(const json_t *result, const char *scratch, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/" WORKER_RESULT_FILE, scratch);
    FILE *file = fopen(path, "we");
    bool written = file && json_dumpf(result, file, JSON_COMPACT) == 0 && fflush(file) == 0 &&
                   fsync(fileno(file)) == 0;

    if (!written)
        error_format(err, ERR_STATE_UNAVAILABLE, "writing %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return written ? 0 : -1;
}

/* `whole` is the scratch folder if the long lists go to a file there, else NULL. */
static int send_result(json_t *result, const char *whole, struct error *err)
{
    json_auto_t *summary = json_object();
    CLEANUP(buf_done) struct buf text = {0};
    const char *key;
    json_t *value;

    json_object_foreach (result, key, value)
        if (!whole || !is_long_list(value))
            json_object_set(summary, key, value);
    bool shortened = json_object_size(summary) < json_object_size(result);
    if (shortened && write_whole_result(result, whole, err) < 0)
        return -1;
    json_append(&text, summary);
    wire_send(WORKER_SOCKET_FD,
              &(struct outgoing){MESSAGE_RESULT, {part_of_buf(&text), PART_VALUE(shortened)}});
    return 0;
}

static int run_task(const struct message *start, const struct start_terms *terms, struct error *err)
{
    const struct buf *parts = start->parts;
    const struct task_type *type = task_type_find(parts[START_TYPE].data);
    CLEANUP(store_freep) struct store *store = NULL;
    CLEANUP(text_list_done) struct text_list command = {0};
    CLEANUP(text_list_done) struct text_list secrets = {0};
    json_auto_t *request = NULL;
    json_auto_t *result = NULL;

    if (confine_memory(terms->memory_bytes, type->traits & TASK_RUNS_SPARK, err) < 0 ||
        json_parse_object(parts[START_REQUEST].data, parts[START_REQUEST].length, &request, err) <
            0 ||
        open_store(start, terms, &store, err) < 0 || channel_open(store, err) < 0)
        return -1;
    text_list_unpack(&parts[START_SPARK_COMMAND], &command);
    text_list_unpack(&parts[START_SECRETS], &secrets);
    const struct spark_config spark = {command, terms->spark_timeout_ms};
    const struct task task = {
        .id = parts[START_ID].data,
        .principal = parts[START_PRINCIPAL].data,
        .log = {store, parts[START_LOCATION].data},
        .request = request,
        .pins = (const void *)parts[START_PINS].data,
        .pin_count = parts[START_PINS].length / sizeof(int64_t),
        .memory_bytes = terms->memory_bytes,
        .threads = terms->threads,
        .submitted_ms = terms->submitted_ms,
        .scratch = parts[START_SCRATCH].data,
        .spark = &spark,
        .secrets = &secrets,
    };
    if (!terms->managed)
        table_loads_refuse_managed();
    int outcome = type->run(&task, &result, err);
    channel_close();
    return outcome < 0 ? -1 : send_result(result, terms->durable ? task.scratch : NULL, err);
}

int worker_main(void)
{
    CLEANUP(message_done) struct message start = {0};
    struct start_terms terms;
    struct error err;

    confine_process();
    if (wire_receive(WORKER_SOCKET_FD, &start) < 0 || start.kind != MESSAGE_START ||
        !message_value(&start, START_TERMS, &terms, sizeof(terms))) {
        fputs("deltad: " WORKER_FLAG " is for the processes that the daemon starts\n", stderr);
        return EXIT_FAILURE;
    }
    log_set_format(terms.log_format);
    log_set_job(buf_text(&start.parts[START_ID]));
    if (run_task(&start, &terms, &err) < 0)
        wire_send_error(WORKER_SOCKET_FD, &err);
    return EXIT_SUCCESS;
}
