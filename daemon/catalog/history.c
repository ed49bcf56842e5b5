#include "daemon/catalog/history.h"

#include <string.h>

#include "lib/text.h"
#include "proto/outline.h"

struct page {
    struct log_files files;
    size_t file_at;
    struct text_list entries; /* the oldest first */
    size_t dropped;           /* from the start, to keep within the size limit */
    size_t bytes;
};

static void page_done(struct page *page)
{
    log_files_done(&page->files);
    text_list_done(&page->entries);
}

static json_t *transactions_of(const json_t *commit_info)
{
    json_t *transactions = json_array();
    json_t *commit = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(json_object_get(commit_info, "deltad"), "commits"), index,
                        commit)
        json_array_append_new(transactions,
                              json_pack("{ss? ss? ss?}", "principal",
                                        json_get_text(commit, "principal"), "idempotency_key",
                                        json_get_text(commit, "idempotencyKey"), "operation",
                                        json_get_text(commit, "operation")));
    return transactions;
}

/* Versions are asked for in order. */
static int64_t listed_time_ms(struct page *page, int64_t version)
{
    const struct log_file *files = page->files.items;

    while (page->file_at + 1 < page->files.count &&
           files[page->file_at + 1].name.version <= version)
        page->file_at++;
    return files[page->file_at].info.modified_ms;
}

static int add_entry(void *context, const struct log_commit *commit,
                     UNUSED const struct store_info *info, UNUSED struct error *err)
{
    struct page *page = context;
    struct buf text = {0};
    json_auto_t *commit_info = commit_info_read(commit->data, commit->length);
    const json_t *stamp = json_object_get(commit_info, "inCommitTimestamp");
    json_int_t timestamp =
        json_is_integer(stamp) ? json_integer_value(stamp) : listed_time_ms(page, commit->version);
    json_auto_t *entry =
        json_pack("{sI sI ss? sO? so}", "version", (json_int_t)commit->version, "timestamp",
                  timestamp, "operation", json_get_text(commit_info, "operation"), "commit_info",
                  commit_info, "transactions", transactions_of(commit_info));

    json_append(&text, entry);
    page->bytes += text.length;
    text_list_add(&page->entries, buf_take(&text));
    while (page->bytes > HISTORY_PAGE_BYTES_MAX && page->dropped + 1 < page->entries.count) {
        CLEANUP(freep) char *oldest = TAKE(page->entries.items[page->dropped]);
        page->bytes -= strlen(oldest);
        page->dropped++;
    }
    return 0;
}

int history_page(const struct table_log *log, int64_t newest, int64_t limit, struct buf *out,
                 int64_t *ret_next, struct error *err)
{
    CLEANUP(page_done) struct page page = {0};

    /* One more than the page holds, to learn whether another page follows. */
    if (table_log_list(log, newest - limit, newest, &page.files, err) < 0)
        return -1;
    int64_t oldest = newest + 1;
    for (size_t i = page.files.count; i-- > 0;)
        if (page.files.items[i].name.kind == LOG_FILE_COMMIT &&
            page.files.items[i].name.version == oldest - 1)
            oldest--;

    int64_t first = MAX(oldest, newest - limit + 1);
    if (table_log_read(log, first, newest, add_entry, &page, err) < 0)
        return -1;
    buf_putc(out, '[');
    for (size_t i = page.entries.count; i-- > page.dropped;)
        buf_printf(out, "%s%s", page.entries.items[i], i > page.dropped ? "," : "");
    buf_putc(out, ']');
    first += (int64_t)page.dropped;
    *ret_next = first > oldest ? first - 1 : NO_VERSION;
    return 0;
}
