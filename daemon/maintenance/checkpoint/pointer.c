#include "daemon/maintenance/checkpoint/pointer.h"

#include "proto/checkpointing/contents.h"

#define POINTER_NAME "_last_checkpoint"
#define POINTER_BYTES_MAX (4 * MIB)
#define ROUNDS_MAX 3

/* Of the checkpoints that have all their parts, up to version `last`; NO_VERSION if there is none.
 */

int checkpoint_find(const struct table_log *log, int64_t version,
                    struct checkpoint_facts *ret_facts, struct error *err)
{
    CLEANUP(log_files_done) struct log_files files = {0};
    CLEANUP(table_state_done) struct table_state state = {0};
    struct checkpoint_facts origin;

    if (table_log_list(log, version, version, &files, err) < 0)
        return -1;
    if (segment_newest_checkpoint(&files, version) != version)
        return 0;
    if (table_load_with_origin(log, version, &state, &origin, err) < 0)
        return -1;
    if (origin.version == version)
        *ret_facts = origin;
    return origin.version == version;
}

int log_forget_hadoop_checksum(const struct table_log *log, const char *name, struct error *err)
{
    CLEANUP(freep) char *url = xasprintf("%s/" LOG_FOLDER "/.%s.crc", log->table, name);

    return log->store->is_local ? store_remove(log->store, (const char *[]){url}, 1, err) : 0;
}

static int write_pointer(const struct task *task, const char *url,
                         const struct checkpoint_facts *facts, struct error *err)
{
    CLEANUP(buf_done) struct buf text = {0};

    last_checkpoint_write(facts, &text);
    struct store_write write = {.url = url, .data = text.data, .length = text.length};
    if (task_permit(task, err) < 0 || log_forget_hadoop_checksum(&task->log, POINTER_NAME, err) < 0)
        return -1;
    return store_put(task->log.store, &write, err);
}

/* No store lets the pointer be replaced on a condition. So this returns 1 if a newer checkpoint
 * appeared meanwhile, whose writer's pointer it may have replaced. */
static int point_once(const struct task *task, struct checkpoint_facts *facts, bool is_new,
                      struct error *err)
{
    const struct table_log *log = &task->log;
    const struct store_range range = {0, POINTER_BYTES_MAX};
    CLEANUP(freep) char *url = xasprintf("%s/" LOG_FOLDER "/" POINTER_NAME, log->table);
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(log_files_done) struct log_files before = {0};
    CLEANUP(log_files_done) struct log_files after = {0};

    /* In this order, since a checkpoint is written before its pointer. */
    if ((store_get(log->store, url, &range, &text, NULL, err) < 0 && err->kind != ERR_NOT_FOUND) ||
        table_log_list(log, facts->version, INT64_MAX, &before, err) < 0)
        return -1;
    int64_t named = last_checkpoint_version(buf_text(&text), text.length);
    int64_t newest = segment_newest_checkpoint(&before, INT64_MAX);

    if (named > facts->version && segment_newest_checkpoint(&before, named) == named)
        return 0;
    if (newest > facts->version && checkpoint_find(log, newest, facts, err) < 0)
        return -1;
    if (segment_newest_checkpoint(&before, facts->version) != facts->version)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the checkpoint is no longer in the log");
    if (!is_new && last_checkpoint_agrees(span_of_buf(&text), facts))
        return 0;
    if (write_pointer(task, url, facts, err) < 0 ||
        table_log_list(log, facts->version, INT64_MAX, &after, err) < 0)
        return -1;
    return segment_newest_checkpoint(&after, INT64_MAX) > newest;
}

int checkpoint_point(const struct task *task, const struct checkpoint_facts *facts, bool is_new,
                     struct error *err)
{
    struct checkpoint_facts target = *facts;
    int result = 1;

    for (int round = 0; result > 0 && round < ROUNDS_MAX; round++)
        result = point_once(task, &target, is_new && round == 0, err);
    return MIN(result, 0);
}
