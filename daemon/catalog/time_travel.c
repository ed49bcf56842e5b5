#include "daemon/catalog/time_travel.h"

#include <inttypes.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/text.h"

/* The end of the year 9999. More is microseconds or nanoseconds, and would give the newest version.
 */
#define EPOCH_MS_MAX INT64_C(253402300799999)

int timestamp_parse(const char *text, int64_t *ret_epoch_ms, struct error *err)
{
    CLEANUP(freep) char *copy = xstrdup(text);
    char *trimmed = text_trim(copy);
    char *space = strrchr(trimmed, ' ');
    struct parsed_time time;
    int64_t number = 0;

    if (text_to_int64(trimmed, &number) && number >= 0 && number <= EPOCH_MS_MAX) {
        *ret_epoch_ms = number;
        return 0;
    }
    bool parsed = time_parse(trimmed, &time);
    /* In a query string, the `+` of a zone that nobody escaped arrives as a space. */
    if (!parsed && space) {
        *space = '+';
        parsed = time_parse(trimmed, &time);
    }
    if (!parsed)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "timestamp '%.100s' is none of 2026-05-10T14:00:00Z, 2026-05-10 14:00:00, "
                         "2026-05-10, or milliseconds since the epoch",
                         text);
    *ret_epoch_ms = time.epoch_us / 1000;
    return 0;
}

struct search {
    const struct table_log *log;
    struct log_files files;
    int64_t oldest;
    int64_t newest;
    int64_t first_stamped; /* past `newest` if none is */
};

static void search_done(struct search *search)
{
    log_files_done(&search->files);
}

/* A version that is left only as a checkpoint is no younger than the commit after it. */
static int64_t file_time_ms(const struct search *search, int64_t version)
{
    const struct log_file *file = log_files_find(&search->files, version);
    const struct log_file *next = log_files_find(&search->files, version + 1);

    return file->name.kind != LOG_FILE_COMMIT && next ? MIN(file->modified_ms, next->modified_ms)
                                                      : file->modified_ms;
}

static int time_of(const struct search *search, int64_t version, int64_t *ret_epoch_ms,
                   struct error *err)
{
    struct log_anchor anchor = {.stamp_ms = NO_STAMP};

    if (version >= search->first_stamped &&
        table_log_anchor(search->log, version, &anchor, err) < 0)
        return -1;
    *ret_epoch_ms = version_time_of(anchor.stamp_ms, file_time_ms(search, version)).epoch_ms;
    return 0;
}

/* In-commit timestamps only ever grow. *ret_version is `low` - 1 if all are later. */
static int search_stamps(const struct search *search, int64_t low, int64_t epoch_ms,
                         int64_t *ret_version, struct error *err)
{
    for (int64_t high = search->newest + 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        int64_t stamp_ms = 0;
        if (time_of(search, middle, &stamp_ms, err) < 0)
            return -1;
        if (stamp_ms <= epoch_ms)
            low = middle + 1;
        else
            high = middle;
    }
    *ret_version = low - 1;
    return 0;
}

/* Files' times can go backwards. A version is never taken to be older than the one before it. */
static int64_t search_file_times(const struct search *search, int64_t epoch_ms)
{
    int64_t version = search->oldest;

    while (version < search->first_stamped && file_time_ms(search, version) <= epoch_ms)
        version++;
    return version - 1;
}

static int refuse_time(const struct search *search, int64_t epoch_ms, struct error *err)
{
    int64_t oldest_ms = 0;
    int64_t newest_ms = 0;

    if (time_of(search, search->oldest, &oldest_ms, err) < 0 ||
        time_of(search, search->newest, &newest_ms, err) < 0)
        return -1;
    return error_set(err, ERR_VERSION_NOT_FOUND,
                     "no version in the log is as old as %s; it has versions %" PRId64
                     " (%s) to %" PRId64 " (%s)",
                     time_format(epoch_ms).text, search->oldest, time_format(oldest_ms).text,
                     search->newest, time_format(newest_ms).text);
}

int table_version_at(const struct table_log *log, const struct table_state *newest,
                     int64_t epoch_ms, int64_t *ret_version, struct error *err)
{
    const struct snapshot_summary *summary = snapshot_summary(newest->snapshot);
    CLEANUP(search_done) struct search search = {.log = log};
    int64_t version = NO_VERSION;

    if (table_log_list(log, 0, summary->version, &search.files, err) < 0)
        return -1;
    search.newest = log_files_newest(&search.files);
    search.oldest = log_files_oldest(&search.files);
    if (search.oldest == NO_VERSION)
        return error_set(err, ERR_CORRUPT_LOG,
                         "the log of %s has a gap, so its versions cannot be dated", log->table);
    search.first_stamped = search.newest + 1;
    if (summary->in_commit_timestamps)
        search.first_stamped =
            MIN(MAX(summary->timestamps_since_version, search.oldest), search.first_stamped);

    if (search_stamps(&search, search.first_stamped, epoch_ms, &version, err) < 0)
        return -1;
    if (version < search.first_stamped)
        version = search_file_times(&search, epoch_ms);
    if (version < search.oldest)
        return refuse_time(&search, epoch_ms, err);
    *ret_version = version;
    return 0;
}

int table_version_since(const struct table_log *log, const struct table_state *newest,
                        int64_t epoch_ms, int64_t *ret_version, struct error *err)
{
    int64_t before = NO_VERSION;

    if (table_version_at(log, newest, epoch_ms - 1, &before, err) < 0) {
        const struct error too_old = *err;
        struct log_anchor first;

        if (err->kind != ERR_VERSION_NOT_FOUND || table_log_anchor(log, 0, &first, err) < 0)
            return -1;
        if (!first.has_commit)
            return error_set(err, ERR_VERSION_NOT_FOUND,
                             "versions since %s may have been cleaned up: %s",
                             time_format(epoch_ms).text, too_old.message);
    }
    if (before >= newest->anchor.version)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "no version is as new as %s; the newest is %" PRId64 " (%s)",
                         time_format(epoch_ms).text, newest->anchor.version,
                         time_format(table_state_time(newest).epoch_ms).text);
    *ret_version = before + 1;
    return 0;
}
