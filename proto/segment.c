#include "proto/segment.h"

#include "proto/scan.h"

void log_files_add(struct log_files *files, const struct log_file *file)
{
    files->items = array_grow(files->items, files->count, &files->capacity, sizeof(*file));
    files->items[files->count] = *file;
    files->items[files->count++].text =
        file->name.kind == LOG_FILE_COMMIT ? NULL : xstrdup(file->text);
}

void log_files_done(struct log_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].text);
    free(files->items);
    *files = (struct log_files){0};
}

static void choose(struct log_choice *choice, const struct log_file *file)
{
    choice->items = array_grow(choice->items, choice->count, &choice->capacity, sizeof(file));
    choice->items[choice->count++] = file;
}

void log_choice_done(struct log_choice *choice)
{
    free(choice->items);
    *choice = (struct log_choice){0};
}

/* Where the files of `version`, or else of later ones, start. */
static size_t seek(const struct log_files *files, int64_t version)
{
    size_t low = 0;

    for (size_t high = files->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (files->items[middle].name.version < version)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct log_files *files, size_t at, int64_t version)
{
    return at < files->count && files->items[at].name.version == version;
}

const struct log_file *log_files_find(const struct log_files *files, int64_t version)
{
    const struct log_file *found = NULL;

    /* A version's commit is listed after its other files. */
    for (size_t at = seek(files, version); is_at(files, at, version); at++)
        if (files->items[at].name.kind != LOG_FILE_COMPACTION)
            found = &files->items[at];
    return found;
}

int64_t log_files_newest(const struct log_files *files)
{
    for (size_t at = files->count; at-- > 0;)
        if (files->items[at].name.kind != LOG_FILE_COMPACTION)
            return files->items[at].name.version;
    return NO_VERSION;
}

static bool has_commit(const struct log_files *files, int64_t version)
{
    const struct log_file *file = log_files_find(files, version);

    return file && file->name.kind == LOG_FILE_COMMIT;
}

int64_t log_files_first_commit(const struct log_files *files, int64_t last)
{
    while (has_commit(files, last))
        last--;
    return last + 1;
}

int64_t log_files_oldest(const struct log_files *files)
{
    CLEANUP(log_choice_done) struct log_choice parts = {0};
    int64_t newest = log_files_newest(files);
    int64_t missing = log_files_first_commit(files, newest) - 1;
    int64_t oldest = NO_VERSION;

    if (missing < 0)
        return MIN(newest, 0);
    for (size_t cursor = 0; segment_next_checkpoint(files, newest, &cursor, &parts);) {
        if (parts.items[0]->name.version < missing)
            break;
        oldest = parts.items[0]->name.version;
    }
    return oldest;
}

/* The checkpoint whose first or only file is at `first`. Two writers may have split one version
 * into different numbers of parts. */
static bool gather_parts(const struct log_files *files, size_t first, struct log_choice *parts)
{
    const struct log_name *name = &files->items[first].name;
    uint32_t wanted = name->kind == LOG_FILE_CHECKPOINT_PART ? name->parts : 1;

    parts->count = 0;
    if (!log_name_is_checkpoint(name) ||
        (name->kind == LOG_FILE_CHECKPOINT_PART && name->part != 1))
        return false;
    for (size_t at = first; parts->count < wanted && is_at(files, at, name->version); at++) {
        const struct log_file *file = &files->items[at];
        bool belongs = at == first ||
                       (file->name.kind == LOG_FILE_CHECKPOINT_PART && file->name.parts == wanted);
        if (belongs && file->size == 0)
            return false;
        if (belongs)
            choose(parts, file);
    }
    return parts->count > 0 && parts->count == wanted;
}

bool segment_next_checkpoint(const struct log_files *files, int64_t version, size_t *cursor,
                             struct log_choice *parts)
{
    while (*cursor < files->count) {
        size_t at = files->count - ++*cursor;
        if (files->items[at].name.version <= version && gather_parts(files, at, parts))
            return true;
    }
    parts->count = 0;
    return false;
}

int64_t segment_newest_checkpoint(const struct log_files *files, int64_t version)
{
    CLEANUP(log_choice_done) struct log_choice parts = {0};
    size_t cursor = 0;

    return segment_next_checkpoint(files, version, &cursor, &parts) ? parts.items[0]->name.version
                                                                    : NO_VERSION;
}

static int64_t last_version_of(const struct log_file *file)
{
    return file->name.kind == LOG_FILE_COMPACTION ? file->name.last_version : file->name.version;
}

int64_t segment_steps(const struct log_files *files, int64_t from, int64_t to, bool compactions,
                      struct log_choice *steps)
{
    steps->count = 0;
    while (from < to) {
        const struct log_file *longest = NULL;

        for (size_t at = seek(files, from + 1); is_at(files, at, from + 1); at++) {
            const struct log_file *file = &files->items[at];
            bool fits =
                file->name.kind == LOG_FILE_COMMIT ||
                (compactions && file->name.kind == LOG_FILE_COMPACTION && file->size > 0 &&
                 file->name.last_version > file->name.version && file->name.last_version <= to);
            if (fits && (!longest || last_version_of(file) > last_version_of(longest)))
                longest = file;
        }
        if (!longest)
            return from + 1;
        choose(steps, longest);
        from = last_version_of(longest);
    }
    return NO_VERSION;
}

/* Enters an object and moves to the value of `name`, reading nothing beyond. */
static bool enter_member(struct scan *scan, const char *name)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct span key;
    struct span skipped;

    scan_object(scan);
    while (scan_key(scan, &key))
        if (span_equal(value_text(key, &scratch), span_of(name)) || !scan_value(scan, &skipped))
            return !scan->problem;
    return false;
}

static int64_t read_member(struct scan *scan, const char *name, int64_t fallback)
{
    struct span value;
    int64_t number = 0;

    return enter_member(scan, name) && scan_value(scan, &value) && value_to_int64(value, &number)
               ? number
               : fallback;
}

int64_t last_checkpoint_version(const char *data, size_t length)
{
    struct scan scan = scan_start((struct span){data, length});
    int64_t version = read_member(&scan, "version", NO_VERSION);

    return MAX(version, NO_VERSION);
}

int64_t commit_stamp_ms(const char *data, size_t length)
{
    struct scan scan = scan_start((struct span){data, length});

    return enter_member(&scan, "commitInfo") ? read_member(&scan, "inCommitTimestamp", NO_STAMP)
                                             : NO_STAMP;
}
