/* The routes that give a version of a table: its snapshot and its files. */
#include <inttypes.h>

#include "daemon/fronts/pieces.h"
#include "daemon/fronts/rest/routes.h"
#include "proto/predicate/predicate.h"

static int reply_snapshot(struct front_call *call, UNUSED struct error *err)
{
    const struct snapshot *snapshot = call->state.snapshot;
    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    struct version_time time = table_state_time(&call->state);
    json_t *records = summary->num_records < 0 ? json_null() : json_integer(summary->num_records);

    return call_reply(
        call, 200,
        json_pack("{sI sI ss sO sO sI sI so so so}", "version", (json_int_t)summary->version,
                  "timestamp", (json_int_t)time.epoch_ms, "timestamp_source", time.source,
                  "protocol", summary->protocol, "metadata", summary->metadata, "num_files",
                  (json_int_t)summary->num_files, "size_bytes", (json_int_t)summary->size_bytes,
                  "num_records", records, "transactions", snapshot_transactions(snapshot),
                  "domain_metadata", snapshot_domains(snapshot)));
}

int get_snapshot(struct front_call *call, struct error *err)
{
    return call_with_snapshot(call, reply_snapshot, err);
}

struct file_list {
    struct predicate *predicate;
    size_t cursor;
};

static void file_list_free(void *context)
{
    struct file_list *list = context;

    predicate_free(list->predicate);
    free(list);
}

static enum piece_result write_files(struct front_call *call, void *context, struct buf *out)
{
    struct file_list *list = context;
    bool more = snapshot_write_files(call->state.snapshot, &list->cursor, PIECE_BYTES, out);

    if (list->predicate)
        predicate_filter(list->predicate, out);
    return more ? PIECE_MORE : PIECE_LAST;
}

static int reply_files(struct front_call *call, struct error *err)
{
    const char *where = call_query(call, "where");
    CLEANUP(freep) char *version = xasprintf("%" PRId64, call->state.anchor.version);
    struct predicate *predicate = NULL;

    if (where && predicate_parse(where, call->state.snapshot, &predicate, err) < 0)
        return -1;
    struct file_list *list = xmalloc(sizeof(*list));
    *list = (struct file_list){.predicate = predicate};
    http_add_header(call->exchange, "Delta-Table-Version", version);
    return call_reply_pieces(call, "application/x-ndjson",
                             &(struct piece_maker){write_files, file_list_free, list});
}

int get_files(struct front_call *call, struct error *err)
{
    return call_with_snapshot(call, reply_files, err);
}
