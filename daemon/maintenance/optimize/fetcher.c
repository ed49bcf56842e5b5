#include "daemon/maintenance/optimize/fetcher.h"

#include <pthread.h>

#define THREADS_MAX 16
#define MEMORY_PER_THREAD_BYTES MIB /* its stack counts against the cap */
#define FILES_AHEAD_MAX 64
#define WHOLE_FILES_AT_ONCE_MIN 2

struct slot {
    bool is_ready;
    struct bin_file *file; /* NULL after a failure */
    struct error err;
};

struct fetcher {
    const struct table_log *log;
    const struct bin *bin;
    bool whole;
    size_t memory_bytes;
    pthread_t threads[THREADS_MAX];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stopping;
    size_t begun, taken; /* counts of files */
    size_t held_bytes;
    struct slot slots[FILES_AHEAD_MAX]; /* a ring */
};

static bool comes_whole(const struct fetcher *fetcher, const struct input_file *input)
{
    return fetcher->whole &&
           bin_file_memory(input, true) <= fetcher->memory_bytes / WHOLE_FILES_AT_ONCE_MIN;
}

static size_t memory_of(const struct fetcher *fetcher, size_t index)
{
    const struct input_file *input = &fetcher->bin->files[index];

    return bin_file_memory(input, comes_whole(fetcher, input));
}

static int open_file(const struct fetcher *fetcher, size_t index, struct bin_file **ret_file,
                     struct error *err)
{
    const struct input_file *input = &fetcher->bin->files[index];

    return bin_file_open(fetcher->log, input, comes_whole(fetcher, input), ret_file, err);
}

static bool has_room(const struct fetcher *fetcher)
{
    return fetcher->held_bytes == 0 ||
           (fetcher->begun - fetcher->taken < FILES_AHEAD_MAX &&
            fetcher->held_bytes + memory_of(fetcher, fetcher->begun) <= fetcher->memory_bytes);
}

static void *fetch_files(void *context)
{
    struct fetcher *fetcher = context;

    pthread_mutex_lock(&fetcher->lock);
    while (!fetcher->stopping && fetcher->begun < fetcher->bin->count) {
        if (!has_room(fetcher)) {
            pthread_cond_wait(&fetcher->changed, &fetcher->lock);
            continue;
        }
        size_t index = fetcher->begun++;
        struct slot *slot = &fetcher->slots[index % FILES_AHEAD_MAX];

        fetcher->held_bytes += memory_of(fetcher, index);
        pthread_mutex_unlock(&fetcher->lock);
        open_file(fetcher, index, &slot->file, &slot->err);
        pthread_mutex_lock(&fetcher->lock);
        slot->is_ready = true;
        pthread_cond_broadcast(&fetcher->changed);
    }
    pthread_mutex_unlock(&fetcher->lock);
    return NULL;
}

struct fetcher *fetcher_new(const struct table_log *log, const struct bin *bin, bool whole,
                            size_t memory_bytes)
{
    struct fetcher *fetcher = xmalloc(sizeof(*fetcher));
    size_t affordable = MIN(1 + memory_bytes / MEMORY_PER_THREAD_BYTES, THREADS_MAX);
    size_t wanted = log->store->is_local ? 0 : MIN(bin->count, affordable);

    *fetcher = (struct fetcher){.log = log,
                                .bin = bin,
                                .whole = whole && !log->store->is_local,
                                .memory_bytes = memory_bytes,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    while (fetcher->thread_count < wanted &&
           pthread_create(&fetcher->threads[fetcher->thread_count], NULL, fetch_files, fetcher) ==
               0)
        fetcher->thread_count++;
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
    if (!fetcher)
        return;
    pthread_mutex_lock(&fetcher->lock);
    fetcher->stopping = true;
    pthread_cond_broadcast(&fetcher->changed);
    pthread_mutex_unlock(&fetcher->lock);
    for (size_t i = 0; i < fetcher->thread_count; i++)
        pthread_join(fetcher->threads[i], NULL);
    for (size_t i = 0; i < FILES_AHEAD_MAX; i++)
        bin_file_free(fetcher->slots[i].file);
    free(fetcher);
}

int fetcher_take(struct fetcher *fetcher, struct bin_file **ret_file, struct error *err)
{
    if (fetcher->thread_count == 0)
        return open_file(fetcher, fetcher->taken++, ret_file, err);

    struct slot *slot = &fetcher->slots[fetcher->taken % FILES_AHEAD_MAX];

    pthread_mutex_lock(&fetcher->lock);
    if (fetcher->taken > 0)
        fetcher->held_bytes -= memory_of(fetcher, fetcher->taken - 1);
    pthread_cond_broadcast(&fetcher->changed);
    while (!slot->is_ready)
        pthread_cond_wait(&fetcher->changed, &fetcher->lock);

    int result = slot->file ? 0 : -1;
    if (slot->file)
        *ret_file = TAKE(slot->file);
    else
        *err = slot->err;
    slot->is_ready = false;
    fetcher->taken++;
    pthread_mutex_unlock(&fetcher->lock);
    return result;
}
