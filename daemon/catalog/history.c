#include "daemon/catalog/history.h"

#include <inttypes.h>

#include "proto/action.h"
#include "proto/outline.h"

#define COMMIT_INFO_BYTES_MAX (2 * MIB)

struct page {
    const struct table_log *log;
    struct log_files files;
    int64_t next; /* the version to come */
    struct buf *out;
    size_t start; /* of the array in `out` */
};

static void page_done(struct page *page)
{
    log_files_done(&page->files);
}

/* Up to the members that differ between history and changes. */
static void open_entry(struct page *page, const struct stored_object *commit)
{
    const struct log_file *listed = log_files_find(&page->files, page->next);
    struct version_time time =
        version_time_of(commit_stamp_ms(buf_text(&commit->head), commit->head.length),
                        listed ? listed->modified_ms : commit->info.modified_ms);

    buf_printf(page->out,
               "%s{\"version\":%" PRId64 ",\"timestamp\":%" PRId64 ",\"timestamp_source\":\"%s\"",
               page->out->length > page->start ? "," : "", page->next, time.epoch_ms, time.source);
}

/* As a visitor's result: whether the page is full. */
static int close_entry(struct page *page, int64_t step)
{
    buf_putc(page->out, '}');
    page->next += step;
    return page->out->length - page->start >= PAGE_BYTES_MAX;
}

static void write_member(struct buf *out, const char *name, json_t *owned)
{
    buf_printf(out, ",\"%s\":", name);
    json_append(out, owned ? owned : json_null());
    json_decref(owned);
}

static json_t *transactions_of(const json_t *commit_info)
{
    json_t *commits = json_object_get(json_object_get(commit_info, "deltad"), "commits");
    json_t *transactions = json_array();
    json_t *commit = NULL;
    size_t index = 0;

    json_array_foreach (commits, index, commit)
        json_array_append_new(transactions,
                              json_pack("{ss? ss? ss?}", "principal",
                                        json_get_text(commit, "principal"), "idempotency_key",
                                        json_get_text(commit, "idempotencyKey"), "operation",
                                        json_get_text(commit, "operation")));
    return transactions;
}

/* Writers put it first or last, so a large commit is read only at its ends. */
static int read_commit_info(const struct stored_object *commit, json_t **ret_info,
                            struct error *err)
{
    const struct byte_source *source = &commit->source;
    size_t length = MIN((size_t)source->size, COMMIT_INFO_BYTES_MAX);
    CLEANUP(buf_done) struct buf end = {0};

    if (source->read(source, 0, length, &end, err) < 0)
        return -1;
    *ret_info = commit_info_read(buf_text(&end), end.length);
    if (*ret_info || (int64_t)length == source->size)
        return 0;
    buf_truncate(&end, 0);
    if (source->read(source, source->size - (int64_t)length, length, &end, err) < 0)
        return -1;
    size_t torn = strcspn(end.data, "\n");
    *ret_info = commit_info_read(end.data + torn, end.length - torn);
    return 0;
}

static int write_history_entry(void *context, UNUSED size_t index, struct stored_object *commit,
                               struct error *err)
{
    struct page *page = context;
    json_t *info = NULL;

    if (read_commit_info(commit, &info, err) < 0)
        return -1;
    open_entry(page, commit);
    write_member(page->out, "operation", json_pack("s?", json_get_text(info, "operation")));
    write_member(page->out, "transactions", transactions_of(info));
    write_member(page->out, "commit_info", info);
    return close_entry(page, -1);
}

struct history {
    struct page page;
    int64_t newest;
};

static char *history_url(void *context, size_t index)
{
    const struct history *history = context;

    return log_commit_url(history->page.log->table, history->newest - (int64_t)index);
}

int history_page(const struct table_log *log, int64_t newest, int64_t limit, struct buf *out,
                 int64_t *ret_next, struct error *err)
{
    struct history history = {{.log = log, .next = newest, .out = out, .start = out->length + 1},
                              newest};
    struct page *page = &history.page;

    /* One more than the page holds, to learn whether another page follows. */
    int result = table_log_list(log, newest - limit, newest, &page->files, err);
    int64_t oldest = log_files_first_commit(&page->files, newest);
    const struct object_series commits = {log->store, (size_t)MIN(newest - oldest + 1, limit),
                                          history_url, write_history_entry, &history};

    buf_putc(out, '[');
    if (result == 0)
        result = stored_objects_visit(&commits, err);
    buf_putc(out, ']');
    *ret_next = page->next >= oldest ? page->next : NO_VERSION;
    page_done(page);
    return result;
}

static int collect_change_file(void *files, const struct action *action, UNUSED struct error *err)
{
    struct buf *out = files;

    if (action->kind == ACTION_CDC) {
        buf_puts(out, out->length > 0 ? "," : "");
        buf_append(out, action->body.data, action->body.length);
    }
    return 0;
}

/* The lines are JSON objects already, and pass as they are. */
static void write_lines(const char *text, struct buf *out)
{
    static const char blank[] = " \t\r\n";

    for (bool first = true; *(text += strspn(text, blank)); first = false) {
        size_t length = strcspn(text, "\n");
        buf_puts(out, first ? "" : ",");
        buf_append(out, text, length);
        text += length;
    }
}

static int write_change(void *context, int64_t version, struct stored_object *commit,
                        struct error *err)
{
    struct page *page = context;
    CLEANUP(buf_done) struct buf change_files = {0};

    if (stored_object_read_all(commit, err) < 0)
        return -1;
    if (actions_read(span_of_buf(&commit->head), collect_change_file, &change_files, err) < 0)
        return error_wrap(err, "version %" PRId64 " of %s", version, page->log->table);
    open_entry(page, commit);
    buf_puts(page->out, ",\"actions\":[");
    write_lines(buf_text(&commit->head), page->out);
    buf_printf(page->out, "],\"change_data_files\":[%s]", buf_text(&change_files));
    return close_entry(page, 1);
}

static int refuse_cleaned(const struct table_log *log, int64_t version, struct error *err)
{
    CLEANUP(log_files_done) struct log_files files = {0};

    if (table_log_list(log, version, INT64_MAX, &files, err) < 0)
        return -1;
    int64_t newest = log_files_newest(&files);
    return error_set(err, ERR_VERSION_NOT_FOUND,
                     "version %" PRId64
                     " is no longer in the log; it has the changes of versions %" PRId64
                     " to %" PRId64,
                     version, log_files_first_commit(&files, newest), newest);
}

int changes_page(const struct table_log *log, int64_t first, int64_t last, struct buf *out,
                 int64_t *ret_next, struct error *err)
{
    CLEANUP(page_done)
    struct page page = {.log = log, .next = first, .out = out, .start = out->length + 1};

    if (first <= last && table_log_list(log, first, last, &page.files, err) < 0)
        return -1;
    buf_putc(out, '[');
    /* What comes before a gap is given; the next page names the gap. */
    if (table_log_read(log, first, last, write_change, &page, err) < 0) {
        if (err->kind != ERR_NOT_FOUND)
            return -1;
        if (page.next == first)
            return refuse_cleaned(log, first, err);
    }
    buf_putc(out, ']');
    *ret_next = page.next;
    return 0;
}
