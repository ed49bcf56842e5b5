/* Judges what the survey found, and sends the lines. */
#include <inttypes.h>

#include "daemon/fronts/pieces.h"
#include "daemon/fronts/sharing/reading.h"
#include "lib/location.h"
#include "lib/log.h"

void sharing_add_version(struct front_call *call, int64_t version)
{
    CLEANUP(freep) char *text = xasprintf("%" PRId64, version);

    http_add_header(call->exchange, "Delta-Table-Version", text);
}

static int write_url(void *context, struct file_key file, struct buf *out, struct error *err)
{
    const struct link_issuer *issuer = context;
    CLEANUP(buf_done) struct buf location = {0};

    if (!file.foreign)
        buf_printf(&location, "%s/", issuer->table);
    buf_append(&location, file.text.data, file.text.length);
    return link_append_location(issuer, buf_text(&location), out, err);
}

/* A client that is not told of later protocols and schemas gets the last, which fit every file. */
static void write_head(const struct front_call *call, struct reading *reading)
{
    const struct snapshot_summary *first = snapshot_summary(call->state.snapshot);
    const struct table_config *last = reading->last_config;
    const struct line_writer *writer = &reading->writer;
    bool is_range = reading_is_range(reading);

    if (is_range && reading->historical_protocol)
        line_write_protocol(writer, first->protocol, first->version, reading->out);
    else
        line_write_protocol(writer, last->protocol_action, NO_VERSION, reading->out);
    line_write_metadata(writer,
                        reading->historical_metadata ? first->metadata : last->metadata_action,
                        first->version, is_range ? NULL : first, reading->out);
}

static int write_file(void *context, const struct action *action, struct error *err)
{
    struct reading *reading = context;

    if (reading->hints)
        hints_count(reading->hints, action);
    return line_write_file(&reading->writer, action, reading->out, err);
}

/* These return 1 while there is more. */

static int write_snapshot(const struct front_call *call, struct reading *reading, struct error *err)
{
    CLEANUP(buf_done) struct buf adds = {0};
    bool more = snapshot_write_files(call->state.snapshot, &reading->cursor, PIECE_BYTES, &adds);

    if (!reading->hints)
        reading->hints = hints_new(call->json, call->state.snapshot);
    hints_filter(reading->hints, &adds);
    for (size_t at = 0; at < adds.length && !hints_satisfied(reading->hints);) {
        struct span add = {adds.data + at, strcspn(adds.data + at, "\n")};

        if (actions_read_file(ACTION_ADD, add, write_file, reading, err) < 0)
            return -1;
        at += add.length + 1;
    }
    return more && !hints_satisfied(reading->hints);
}

static int write_commit(void *context, const struct range_commit *commit, UNUSED struct error *err)
{
    struct reading *reading = context;
    struct line_writer *writer = &reading->writer;

    writer->version = commit->version;
    writer->timestamp_ms = commit->timestamp_ms;
    if (commit->version == reading->range.first)
        return 0;
    if (commit->protocol && reading->historical_protocol && writer->format == RESPONSE_DELTA)
        line_write_protocol(writer, commit->protocol, commit->version, reading->out);
    if (commit->metadata && reading->historical_metadata)
        line_write_metadata(writer, commit->metadata, commit->version, NULL, reading->out);
    return 0;
}

static bool piece_is_full(void *context)
{
    return ((const struct reading *)context)->out->length >= PIECE_BYTES;
}

static int write_files(const struct front_call *call, struct reading *reading, struct error *err)
{
    if (reading_is_range(reading))
        return range_walk(&reading->range,
                          &(struct range_visitor){write_commit, write_file, piece_is_full, reading},
                          err);
    return reading->kind == READING_SNAPSHOT ? write_snapshot(call, reading, err) : 0;
}

static void write_end(const struct front_call *call, const struct reading *reading)
{
    bool has_token = reading->wants_refresh_token && reading->kind == READING_SNAPSHOT;

    if (!reading->client.end_stream && !has_token)
        return;
    json_t *fields = json_object();
    if (has_token)
        json_object_set_new(fields, "refreshToken",
                            json_sprintf("%" PRId64, call->state.anchor.version));
    if (reading->kind != READING_METADATA)
        json_object_set_new(fields, "minUrlExpirationTimestamp",
                            json_integer(reading->issuer.expires_ms));
    line_write_end(fields, reading->out);
}

static enum piece_result make_piece(struct front_call *call, void *context, struct buf *out)
{
    struct reading *reading = context;
    struct error err;

    reading->out = out;
    if (!reading->begun)
        write_head(call, reading);
    reading->begun = true;

    int more = write_files(call, reading, &err);
    if (more < 0) {
        log_warning("sharing table %s broke off: %s", call->name, err.message);
        /* Every client gets the line, since a proxy may hide that the connection was cut. */
        line_write_end(json_pack("{ss}", "errorMessage", err.message), out);
        return reading->client.end_stream ? PIECE_LAST : PIECE_FAILED;
    }
    if (!more)
        write_end(call, reading);
    return more ? PIECE_MORE : PIECE_LAST;
}

static int authorize_outside(const struct front_call *call, const struct text_list *folders,
                             struct error *err)
{
    for (size_t i = 0; i < folders->count; i++) {
        CLEANUP(freep) char *folder = NULL;
        struct storage *storage = NULL;

        if (location_parse(folders->items[i], &folder, err) < 0 ||
            authorize(call->services, call->principal, VERB_READ, folder, err) < 0 ||
            storages_find(call->services->storages, folder, &storage, err) < 0)
            return error_wrap(err, "the table has files outside its location");
    }
    return 0;
}

int reading_reply(struct front_call *call, struct error *err)
{
    struct reading *reading = reading_of(call);
    enum response_format format = RESPONSE_PARQUET;

    if (authorize_outside(call, &reading->outside.list, err) < 0 ||
        sharing_choose_format(&reading->client, reading->last_config, reading->needs, &format,
                              err) < 0 ||
        (reading->kind != READING_METADATA && link_issuer_init(&reading->issuer, call, err) < 0))
        return -1;
    if (reading->lacks_sizes && format == RESPONSE_PARQUET)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "a file was removed without its size, which the parquet response format "
                         "needs; ask for responseformat=delta, or start from a later version");
    reading->writer = (struct line_writer){
        .table = call->location,
        .format = format,
        .features = reading->client.features,
        .of_changes = reading_is_range(reading),
        .expires_ms = reading->issuer.expires_ms,
        .write_url = write_url,
        .context = &reading->issuer,
        .version = reading->travels ? call->state.anchor.version : NO_VERSION,
        .timestamp_ms = table_state_time(&call->state).epoch_ms,
    };

    CLEANUP(freep)
    char *capabilities =
        xasprintf("responseformat=%s%s", format == RESPONSE_DELTA ? "delta" : "parquet",
                  reading->client.end_stream ? ";includeendstreamaction=true" : "");
    http_add_header(call->exchange, "delta-sharing-capabilities", capabilities);
    if (reading->id_scheme)
        http_add_header(call->exchange, "fileidhash", reading->id_scheme);
    sharing_add_version(call, call->state.anchor.version);
    return call_reply_pieces(call, "application/x-ndjson; charset=utf-8",
                             &(struct piece_maker){make_piece, NULL, reading});
}
