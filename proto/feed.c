#include "proto/feed.h"

#include <pthread.h>

#include "lib/parallel.h"
#include "proto/path.h"

/* The actions of one piece. */
struct batch {
    const char *table;
    bool keeps_tombstones;
    bool drops_add_bodies;
    struct live_batch adds;
    struct live_batch tombstones;
    struct buf others; /* for each, a `struct action` and then the bytes of its spans */
    struct buf scratch;
    struct buf tombstone_key;
};

struct run {
    const struct feed *feed;
    struct replay *replay;

    pthread_mutex_t take_lock;
    size_t taken;
    bool exhausted;

    pthread_mutex_t apply_lock;
    pthread_cond_t turn_changed;
    size_t applied;
    atomic_bool failed;
    struct error *err;
};

static void batch_done(struct batch *batch)
{
    live_batch_done(&batch->adds);
    live_batch_done(&batch->tombstones);
    buf_done(&batch->tombstone_key);
    buf_done(&batch->others);
    buf_done(&batch->scratch);
}

static bool gather_tombstone(struct batch *batch, struct span key, const struct action *action)
{
    struct live_entry entry = {.key = key, .body = action->body, .number = (int64_t)key.length};
    struct buf *joined = &batch->tombstone_key;

    if (action->vector_id.length > 0) {
        buf_truncate(joined, 0);
        buf_append(joined, key.data, key.length);
        buf_putc(joined, '\0');
        buf_append(joined, action->vector_id.data, action->vector_id.length);
        entry.key = span_of_buf(joined);
    }
    return live_batch_add(&batch->tombstones, &entry);
}

static int gather_action(void *context, const struct action *action, struct error *err)
{
    struct batch *batch = context;
    struct span key = action->subject;

    if (action->kind == ACTION_CDC)
        return 0;
    if (action_is_file(action->kind))
        key = path_key(batch->table, key, &batch->scratch).text;
    if (action->kind == ACTION_ADD) {
        struct live_entry entry = {.key = key,
                                   .variant = action->vector_id,
                                   .body = batch->drops_add_bodies ? span_of("{}") : action->body,
                                   .number = action->number,
                                   .rows = action->rows};
        if (!live_batch_add(&batch->adds, &entry))
            return error_set(err, ERR_TOO_LARGE, "the action is too large to hold");
        return 0;
    }
    if (action->kind == ACTION_REMOVE && batch->keeps_tombstones &&
        !gather_tombstone(batch, key, action))
        return error_set(err, ERR_TOO_LARGE, "the action is too large to hold");

    struct action kept = {.kind = action->kind,
                          .name = action->name,
                          .subject = key,
                          .vector_id = action->vector_id,
                          .body = action->kind == ACTION_REMOVE ? (struct span){0} : action->body,
                          .number = action->number};
    const struct span spans[] = {kept.name, kept.subject, kept.vector_id, kept.body};

    buf_append(&batch->others, &kept, sizeof(kept));
    for (size_t i = 0; i < ARRAY_LEN(spans); i++)
        buf_append(&batch->others, spans[i].data, spans[i].length);
    return 0;
}

/* Within a version, the order of adds and removes does not matter: see live_set_remove(). */
static int apply_batch(struct replay *replay, struct batch *batch, struct error *err)
{
    for (size_t at = 0; at < batch->others.length;) {
        struct action action;
        struct span *spans[] = {&action.name, &action.subject, &action.vector_id, &action.body};

        memcpy(&action, batch->others.data + at, sizeof(action));
        at += sizeof(action);
        for (size_t i = 0; i < ARRAY_LEN(spans); i++) {
            spans[i]->data = batch->others.data + at;
            at += spans[i]->length;
        }
        if (replay_apply(replay, &action, err) < 0)
            return -1;
        replay->action_count++;
    }
    replay->action_count += (int64_t)batch->adds.count;
    buf_truncate(&batch->others, 0);
    if (!live_set_put_batch(&replay->next->files, &batch->adds) ||
        !live_set_put_batch(&replay->next->tombstones, &batch->tombstones))
        return error_set(err, ERR_TOO_LARGE, "the table has too many files to hold");
    return 0;
}

static int take_piece(struct run *run, size_t worker, size_t *ret_turn, struct error *err)
{
    int result = 0;

    pthread_mutex_lock(&run->take_lock);
    if (!run->exhausted && !run->failed)
        result = run->feed->take(run->feed->context, worker, err);
    run->exhausted = result <= 0;
    if (result != 0)
        *ret_turn = run->taken++;
    pthread_mutex_unlock(&run->take_lock);
    return result;
}

static void work(void *context, size_t worker)
{
    struct run *run = context;
    const struct snapshot *next = run->replay->next;
    CLEANUP(batch_done)
    struct batch batch = {.table = next->table,
                          .keeps_tombstones = next->keeps_tombstones,
                          .drops_add_bodies = run->replay->drops_add_bodies};
    struct error err;
    size_t turn = 0;

    for (int result = 0; (result = take_piece(run, worker, &turn, &err)) != 0;) {
        if (result > 0)
            result = run->feed->read(run->feed->context, worker, gather_action, &batch, &err);
        if (result >= 0) {
            live_batch_finish(&batch.adds);
            live_batch_finish(&batch.tombstones);
        }

        pthread_mutex_lock(&run->apply_lock);
        while (run->applied != turn)
            pthread_cond_wait(&run->turn_changed, &run->apply_lock);
        if (!run->failed && (result < 0 || apply_batch(run->replay, &batch, &err) < 0)) {
            *run->err = err;
            run->failed = true;
        }
        run->applied++;
        pthread_cond_broadcast(&run->turn_changed);
        pthread_mutex_unlock(&run->apply_lock);
    }
}

int feed_run(const struct feed *feed, struct replay *replay, struct error *err)
{
    struct run run = {.feed = feed,
                      .replay = replay,
                      .take_lock = PTHREAD_MUTEX_INITIALIZER,
                      .apply_lock = PTHREAD_MUTEX_INITIALIZER,
                      .turn_changed = PTHREAD_COND_INITIALIZER,
                      .err = err};

    run_in_parallel(feed->workers, feed->workers, work, &run);
    pthread_cond_destroy(&run.turn_changed);
    pthread_mutex_destroy(&run.apply_lock);
    pthread_mutex_destroy(&run.take_lock);
    return run.failed ? -1 : 0;
}
