#include "proto/sharing/lines.h"

#include <inttypes.h>

#include "proto/vector_file.h"

#define FILE_ID_DIGITS 32

/* A client makes a log of its own from the lines. These would have it look there for checkpoints,
 * timestamps and a catalog that only the table's log has. */
#define FEATURES_OF_THE_LOG                                                                \
    (FEATURE_V2_CHECKPOINT | FEATURE_VACUUM_PROTOCOL_CHECK | FEATURE_IN_COMMIT_TIMESTAMP | \
     FEATURE_CHECKPOINT_PROTECTION | FEATURE_CATALOG_MANAGED)

/* One that the client does not read is unused, or the table would have been refused. */
static unsigned hidden_features(const struct line_writer *writer)
{
    return FEATURES_OF_THE_LOG | (FEATURES_READING & ~writer->features);
}

/* Appends JSON without the characters, legal in it, at which Python's clients would end a line. */
static void write_unbroken(struct span json, struct buf *out)
{
    static const char *const breaks[][2] = {
        {"\r", " "}, {"\xC2\x85", "\\u0085"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}};
    size_t copied = 0;

    for (size_t at = 0; at < json.length; at++) {
        unsigned char byte = (unsigned char)json.data[at];

        for (size_t i = 0; (byte < ' ' || byte > '~') && i < ARRAY_LEN(breaks); i++) {
            size_t length = strlen(breaks[i][0]);

            if (length > json.length - at || memcmp(json.data + at, breaks[i][0], length) != 0)
                continue;
            buf_append(out, json.data + copied, at - copied);
            buf_puts(out, breaks[i][1]);
            copied = at + length;
        }
    }
    buf_append(out, json.data + copied, json.length - copied);
}

static void write_line(const char *name, json_t *owned, struct buf *out)
{
    CLEANUP(buf_done) struct buf text = {0};

    json_append(&text, owned);
    buf_printf(out, "{\"%s\":", name);
    write_unbroken(span_of_buf(&text), out);
    buf_puts(out, "}\n");
    json_decref(owned);
}

static void hide_features(json_t *list, unsigned hidden)
{
    for (size_t i = json_array_size(list); i-- > 0;)
        if (feature_by_name(json_string_value(json_array_get(list, i))) & hidden)
            json_array_remove(list, i);
}

void line_write_protocol(const struct line_writer *writer, const json_t *protocol, int64_t version,
                         struct buf *out)
{
    if (writer->format == RESPONSE_PARQUET) {
        write_line("protocol", json_pack("{si}", "minReaderVersion", 1), out);
        return;
    }
    json_t *shown = json_deep_copy(protocol);
    hide_features(json_object_get(shown, "readerFeatures"), hidden_features(writer));
    hide_features(json_object_get(shown, "writerFeatures"), hidden_features(writer));

    json_t *fields = json_pack("{so}", "deltaProtocol", shown);
    if (version >= 0)
        json_object_set_new(fields, "version", json_integer(version));
    write_line("protocol", fields, out);
}

static json_t *shown_properties(const struct line_writer *writer, json_t *properties)
{
    json_t *shown = json_object();
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (properties, key, value)
        if (!(feature_by_switch(key) & hidden_features(writer)))
            json_object_set(shown, key, value);
    json_object_del(shown, PROPERTY_CHECKPOINT_POLICY);
    json_object_del(shown, PROPERTY_TIMESTAMPS_SINCE_VERSION);
    json_object_del(shown, PROPERTY_TIMESTAMPS_SINCE_TIME);
    if (writer->format == RESPONSE_PARQUET &&
        (properties_features(properties) & FEATURE_CHANGE_DATA_FEED))
        json_object_set_new(shown, "enableChangeDataFeed", json_string("true"));
    return shown;
}

void line_write_metadata(const struct line_writer *writer, const json_t *metadata, int64_t version,
                         const struct snapshot_summary *summary, struct buf *out)
{
    json_t *shown = json_deep_copy(metadata);

    json_object_set_new(shown, "configuration",
                        shown_properties(writer, json_object_get(shown, "configuration")));
    json_t *fields =
        writer->format == RESPONSE_DELTA ? json_pack("{so}", "deltaMetadata", shown) : shown;
    json_object_set_new(fields, "version", json_integer(version));
    if (summary) {
        json_object_set_new(fields, "size", json_integer(summary->size_bytes));
        json_object_set_new(fields, "numFiles", json_integer(summary->num_files));
    }
    write_line("metaData", fields, out);
}

static void write_id(const char *name, struct file_key file, struct buf *out)
{
    struct digest digest = digest_of(file.text.data, file.text.length);

    buf_printf(out, "\"%s\":\"%.*s\",", name, FILE_ID_DIGITS, digest_hex(&digest).text);
}

static int write_url(const struct line_writer *writer, const char *name, struct file_key file,
                     struct buf *out, struct error *err)
{
    buf_printf(out, "\"%s\":\"", name);
    if (writer->write_url(writer->context, file, out, err) < 0)
        return -1;
    buf_putc(out, '"');
    return 0;
}

static void write_member(struct span quoted_key, struct span value, struct buf *out)
{
    buf_putc(out, ',');
    write_unbroken(quoted_key, out);
    buf_putc(out, ':');
    write_unbroken(value, out);
}

static void copy_members(struct span object, const char *except, const char *or_this,
                         struct buf *out)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct scan scan = scan_start(object);
    struct span key;
    struct span value;

    scan_object(&scan);
    while (scan_key(&scan, &key) && scan_value(&scan, &value)) {
        struct span name = value_text(key, &scratch);
        if (!span_equal(name, span_of(except)) && !span_equal(name, span_of(or_this)))
            write_member(key, value, out);
    }
}

static int write_parquet_fields(const struct line_writer *writer, const struct action *action,
                                struct file_key file, struct buf *out, struct error *err)
{
    struct span stats = value_member(action->body, "stats");
    int64_t size = action->number;

    if (action->vector_type)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the parquet response format cannot show a deletion vector");
    if (action->kind != ACTION_ADD && !value_to_int64(value_member(action->body, "size"), &size))
        size = 0;
    if (write_url(writer, "url", file, out, err) < 0)
        return -1;
    write_member(
        span_of("\"partitionValues\""),
        value_is_object(action->partition_values) ? action->partition_values : span_of("{}"), out);
    buf_printf(out, ",\"size\":%" PRId64, size);
    if (action->kind == ACTION_ADD && value_is_string(stats))
        write_member(span_of("\"stats\""), stats, out);
    return 0;
}

static int write_delta_fields(const struct line_writer *writer, const struct action *action,
                              struct file_key file, struct buf *out, struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key vector;
    bool has_vector_file = vector_file_key(writer->table, action, &scratch, &vector);

    if (has_vector_file)
        write_id("deletionVectorFileId", vector, out);
    buf_printf(out, "\"deltaSingleAction\":{\"%s\":{", action_name(action->kind));
    if (write_url(writer, "path", file, out, err) < 0)
        return -1;
    copy_members(action->body, "path", has_vector_file ? "deletionVector" : "path", out);
    if (has_vector_file) {
        buf_puts(out, ",\"deletionVector\":{\"storageType\":\"p\",");
        if (write_url(writer, "pathOrInlineDv", vector, out, err) < 0)
            return -1;
        copy_members(value_member(action->body, "deletionVector"), "storageType", "pathOrInlineDv",
                     out);
        buf_putc(out, '}');
    }
    buf_puts(out, "}}");
    return 0;
}

static const char *wrapper_name(const struct line_writer *writer, enum action_kind kind)
{
    if (writer->format == RESPONSE_DELTA || !writer->of_changes)
        return "file";
    return kind == ACTION_CDC ? "cdf" : action_name(kind);
}

int line_write_file(const struct line_writer *writer, const struct action *action, struct buf *out,
                    struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key file = path_key(writer->table, action->subject, &scratch);
    size_t start = out->length;

    buf_printf(out, "{\"%s\":{", wrapper_name(writer, action->kind));
    write_id("id", file, out);
    if (writer->version >= 0)
        buf_printf(out, "\"version\":%" PRId64 ",\"timestamp\":%" PRId64 ",", writer->version,
                   writer->timestamp_ms);
    buf_printf(out, "\"expirationTimestamp\":%" PRId64 ",", writer->expires_ms);
    if ((writer->format == RESPONSE_DELTA
             ? write_delta_fields(writer, action, file, out, err)
             : write_parquet_fields(writer, action, file, out, err)) < 0) {
        buf_truncate(out, start);
        return -1;
    }
    buf_puts(out, "}}\n");
    return 0;
}

void line_write_end(json_t *fields, struct buf *out)
{
    write_line("endStreamAction", fields, out);
}
