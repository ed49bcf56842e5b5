#include "daemon/commit/bypass.h"

#include "proto/outline.h"

struct search {
    struct journal *journal;
    const char *table;
    int64_t since_ms;
    json_int_t examined;
    json_t *bypasses;
};

static int examine(void *context, int64_t version, struct stored_object *commit, struct error *err)
{
    struct search *search = context;
    bool ours = false;

    if (commit->info.modified_ms < search->since_ms)
        return 0;
    if (stored_object_read_all(commit, err) < 0)
        return -1;
    struct digest digest = digest_of(commit->head.data, commit->head.length);
    if (search->journal->has_receipt(search->journal, search->table, version, &digest, &ours, err) <
        0)
        return -1;
    search->examined++;
    if (ours)
        return 0;

    /* A REST commit that cannot be retried leaves no receipt, but says who wrote it. */
    json_auto_t *info = commit_info_read(buf_text(&commit->head), commit->head.length);
    if (!json_object_get(info, "deltad"))
        json_array_append_new(search->bypasses,
                              json_pack("{sI sI ss? ss?}", "version", (json_int_t)version,
                                        "timestamp", (json_int_t)commit->info.modified_ms, "engine",
                                        json_get_text(info, "engineInfo"), "user",
                                        json_get_text(info, "userName")));
    return 0;
}

int bypasses_find(struct state *state, const struct table_log *log, int64_t first, int64_t last,
                  json_t **ret_report, struct error *err)
{
    CLEANUP(log_files_done) struct log_files files = {0};
    json_auto_t *bypasses = json_array();
    struct search search = {
        .journal = state_journal(state), .table = log->table, .bypasses = bypasses};

    if (state_receipts_since(state, &search.since_ms, err) < 0 ||
        table_log_list(log, first, last, &files, err) < 0 ||
        table_log_read(log, log_files_first_commit(&files, last), last, examine, &search, err) < 0)
        return -1;
    *ret_report = json_pack("{sI sO}", "examined", search.examined, "bypasses", bypasses);
    return 0;
}
