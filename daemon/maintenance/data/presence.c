#include "daemon/maintenance/data/presence.h"

#include "lib/location.h"
#include "lib/parallel.h"
#include "proto/vector_file.h"

#define STATS_AT_ONCE 32
/* A page of a listing brings 1000 objects in about the time of this many stats. */
#define STATS_PER_PAGE 100
#define OBJECTS_PER_PAGE 1000

void presence_add(struct presence *presence, struct file_key key, int64_t size)
{
    presence->files =
        array_grow(presence->files, presence->count, &presence->capacity, sizeof(*presence->files));
    presence->files[presence->count++] = (struct sought_file){
        .key = xmemdup(key.text.data, key.text.length), .foreign = key.foreign, .size = size};
}

int presence_add_action(struct presence *presence, const char *table, const struct action *action,
                        struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key vector;

    presence_add(presence, path_key(table, action->subject, &scratch),
                 action->kind == ACTION_ADD ? action->number : SIZE_UNKNOWN);
    if (!vector_file_key(table, action, &scratch, &vector))
        return 0;
    if (vector.text.length == 0)
        return error_set(err, ERR_CORRUPT_LOG, "the deletion vector of '%.*s' names no file",
                         (int)action->subject.length, action->subject.data);
    presence_add(presence, vector, SIZE_UNKNOWN);
    return 0;
}

void presence_done(struct presence *presence)
{
    for (size_t i = 0; i < presence->count; i++)
        free(presence->files[i].key);
    free(presence->files);
    *presence = (struct presence){0};
}

/* The table's own files come first, in the order of a listing. */
static int compare_files(const void *a, const void *b)
{
    const struct sought_file *left = a;
    const struct sought_file *right = b;

    return left->foreign != right->foreign ? left->foreign - right->foreign
                                           : strcmp(left->key, right->key);
}

static void sort_distinct(struct presence *presence)
{
    size_t kept = 0;

    if (presence->count > 1)
        qsort(presence->files, presence->count, sizeof(*presence->files), compare_files);
    for (size_t i = 0; i < presence->count; i++) {
        struct sought_file *file = &presence->files[i];

        if (kept > 0 && compare_files(file, &presence->files[kept - 1]) == 0) {
            presence->files[kept - 1].size = MAX(presence->files[kept - 1].size, file->size);
            free(file->key);
        } else {
            file->state = FILE_MISSING;
            presence->files[kept++] = *file;
        }
    }
    presence->count = kept;
}

const struct sought_file *presence_find(const struct presence *presence, struct file_key key)
{
    CLEANUP(freep) char *text = xmemdup(key.text.data, key.text.length);
    const struct sought_file wanted = {.key = text, .foreign = key.foreign};

    if (presence->count == 0)
        return NULL;
    return bsearch(&wanted, presence->files, presence->count, sizeof(wanted), compare_files);
}

struct search {
    const struct task *task;
    struct presence *presence;
    size_t own_count;
    size_t next;         /* the first file that the listing has not passed */
    size_t objects_left; /* before stats would have been quicker */
};

static bool match_entry(void *context, const struct store_entry *entry)
{
    struct search *search = context;

    for (; search->next < search->own_count; search->next++) {
        struct sought_file *file = &search->presence->files[search->next];
        int order = strcmp(file->key, entry->name);

        if (order > 0)
            break;
        if (order == 0) {
            file->state = FILE_PRESENT;
            file->stored_size = entry->info.size;
            file->modified_ms = entry->info.modified_ms;
        }
    }
    task_progress(search->task, "looking for files", (int64_t)search->next,
                  (int64_t)search->presence->count);
    return search->next < search->own_count && --search->objects_left > 0;
}

static int stat_file(void *context, size_t index, struct error *err)
{
    struct search *search = context;
    const struct table_log *log = &search->task->log;
    struct sought_file *file = &search->presence->files[index];
    CLEANUP(freep) char *location = NULL;
    struct store_info info;

    if (file->state == FILE_PRESENT)
        return 0;
    CLEANUP(freep)
    char *url = file->foreign ? xstrdup(file->key) : xasprintf("%s/%s", log->table, file->key);
    if (location_parse(url, &location, err) < 0 || !location_contains(log->store->root, location)) {
        file->state = FILE_UNCHECKED;
    } else if (store_stat(log->store, location, &info, err) == 0) {
        file->state = FILE_PRESENT;
        file->stored_size = info.size;
        file->modified_ms = info.modified_ms;
    } else if (err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    if (index >= search->next)
        task_progress(search->task, "looking for files", (int64_t)index,
                      (int64_t)search->presence->count);
    return 0;
}

/* Nobody knows how many other objects the table has, so the listing gives up once it has cost what
 * the stats would. Whatever it has not shown gets a stat: a file is missing only by the store's
 * word on that very file. */
int presence_check(const struct task *task, struct presence *presence, struct error *err)
{
    struct store *store = task->log.store;
    struct search search = {.task = task, .presence = presence};

    sort_distinct(presence);
    while (search.own_count < presence->count && !presence->files[search.own_count].foreign)
        search.own_count++;
    search.objects_left = search.own_count / STATS_PER_PAGE * OBJECTS_PER_PAGE;

    const struct store_listing listing = {
        .folder = task->log.table, .recursive = true, .visit = match_entry, .context = &search};
    if (!store->is_local && search.objects_left > 0 && store_list(store, &listing, err) < 0)
        return -1;

    return try_in_parallel(presence->count, store->is_local ? 1 : STATS_AT_ONCE, stat_file, &search,
                           err);
}
