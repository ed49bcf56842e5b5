#include "proto/action.h"

#include <inttypes.h>

#define NAME(text)               \
    {                            \
        (text), sizeof(text) - 1 \
    }

static const struct span action_names[ACTION_UNKNOWN] = {
    [ACTION_ADD] = NAME("add"),
    [ACTION_REMOVE] = NAME("remove"),
    [ACTION_CDC] = NAME("cdc"),
    [ACTION_METADATA] = NAME("metaData"),
    [ACTION_PROTOCOL] = NAME("protocol"),
    [ACTION_TXN] = NAME("txn"),
    [ACTION_DOMAIN_METADATA] = NAME("domainMetadata"),
    [ACTION_COMMIT_INFO] = NAME("commitInfo"),
};

enum file_field {
    FIELD_PATH,
    FIELD_SIZE,
    FIELD_DATA_CHANGE,
    FIELD_PARTITION_VALUES,
    FIELD_VECTOR,
    FIELD_STATS,
    FIELD_COUNT,
};

static const struct span field_names[FIELD_COUNT] = {
    [FIELD_PATH] = NAME("path"),
    [FIELD_SIZE] = NAME("size"),
    [FIELD_DATA_CHANGE] = NAME("dataChange"),
    [FIELD_PARTITION_VALUES] = NAME("partitionValues"),
    [FIELD_VECTOR] = NAME("deletionVector"),
    [FIELD_STATS] = NAME("stats"),
};

/* The buffers are reused from line to line. */
struct reader {
    struct scan scan;
    struct buf key;
    struct buf subject;
    struct buf vector_place;
    struct buf vector_id;
};

static void reader_done(struct reader *reader)
{
    buf_done(&reader->key);
    buf_done(&reader->subject);
    buf_done(&reader->vector_place);
    buf_done(&reader->vector_id);
}

/* Gives `count` for a name that is not there. */
static size_t find_name(const struct span *names, size_t count, struct span name)
{
    size_t i = 0;

    while (i < count && !span_equal(names[i], name))
        i++;
    return i;
}

enum action_kind action_kind_of(struct span name)
{
    return (enum action_kind)find_name(action_names, ACTION_UNKNOWN, name);
}

const char *action_name(enum action_kind kind)
{
    return action_names[kind].data;
}

void vector_id_write(struct buf *out, char type, struct span place, int64_t offset)
{
    buf_putc(out, type);
    buf_append(out, place.data, place.length);
    if (offset >= 0)
        buf_printf(out, "@%" PRId64, offset);
}

/* Writers put the count first, which saves reading the rest. Gives -1 if `text` starts otherwise.
 */
static int64_t leading_count(struct span text, struct span prefix)
{
    size_t end = prefix.length;
    int64_t count = -1;

    if (text.length <= end || memcmp(text.data, prefix.data, end) != 0)
        return -1;
    while (end < text.length && text.data[end] != ',' && text.data[end] != '}')
        end++;
    value_to_int64((struct span){text.data + prefix.length, end - prefix.length}, &count);
    return count;
}

int64_t stats_num_records(struct span stats)
{
    int64_t count = leading_count(stats, span_of("{\"numRecords\":"));

    if (count < 0)
        value_to_int64(value_member(stats, "numRecords"), &count);
    return MAX(count, -1);
}

static int64_t count_rows(struct reader *reader, struct span stats, struct span vector)
{
    int64_t deleted = 0;

    if (!value_is_string(stats) ||
        (!value_is_null(vector) && !value_to_int64(value_member(vector, "cardinality"), &deleted)))
        return -1;
    int64_t count = leading_count(stats, span_of("\"{\\\"numRecords\\\":"));
    if (count < 0)
        count = stats_num_records(value_text(stats, &reader->key));
    return deleted < 0 || deleted > count ? -1 : count - deleted;
}

static int lacks(const struct action *action, const char *field, const char *type,
                 struct error *err)
{
    return error_set(err, ERR_CORRUPT_LOG, "%s: '%s' must be %s", action_name(action->kind), field,
                     type);
}

static int not_json(const struct scan *scan, struct error *err)
{
    return error_set(err, ERR_CORRUPT_LOG, "not a JSON object: %s", scan->problem);
}

static int read_vector(struct reader *reader, struct span vector, struct action *action,
                       struct error *err)
{
    struct span type = value_member(vector, "storageType");
    struct span place = value_member(vector, "pathOrInlineDv");
    struct span offset_value = value_member(vector, "offset");
    int64_t offset = -1;

    type = value_is_string(type) ? value_text(type, &reader->key) : (struct span){0};
    if (type.length != 1 || type.data[0] == '\0')
        return lacks(action, "deletionVector.storageType", "one letter", err);
    if (!value_is_string(place))
        return lacks(action, "deletionVector.pathOrInlineDv", "a string", err);
    if (!value_is_null(offset_value) && !value_to_int64(offset_value, &offset))
        return lacks(action, "deletionVector.offset", "an integer", err);

    action->vector_type = type.data[0];
    action->vector_place = value_text(place, &reader->vector_place);
    buf_truncate(&reader->vector_id, 0);
    vector_id_write(&reader->vector_id, action->vector_type, action->vector_place, offset);
    action->vector_id = span_of_buf(&reader->vector_id);
    return 0;
}

/* Picks the fields out while checking the syntax, so that each byte is read once. */
static int read_file_action(struct reader *reader, struct action *action, struct error *err)
{
    struct scan *scan = &reader->scan;
    struct span fields[FIELD_COUNT] = {0};
    const char *start = scan->at;
    struct span key;
    struct span value;

    scan_object(scan);
    while (scan_key(scan, &key) && scan_value(scan, &value)) {
        size_t field = find_name(field_names, FIELD_COUNT, value_text(key, &reader->key));
        if (field == FIELD_COUNT)
            continue;
        /* Engines would disagree on which one counts. */
        if (fields[field].data && field != FIELD_STATS)
            return lacks(action, field_names[field].data, "given once", err);
        fields[field] = value;
    }
    if (scan->problem)
        return not_json(scan, err);
    action->body = (struct span){start, (size_t)(scan->at - start)};

    if (!value_is_string(fields[FIELD_PATH]) || fields[FIELD_PATH].length == strlen("\"\""))
        return lacks(action, "path", "a string that is not empty", err);
    if (action->kind == ACTION_ADD &&
        (!value_to_int64(fields[FIELD_SIZE], &action->number) || action->number < 0))
        return lacks(action, "size", "an integer from 0", err);
    action->subject = value_text(fields[FIELD_PATH], &reader->subject);
    action->data_change = !value_is_false(fields[FIELD_DATA_CHANGE]);
    action->partition_values = fields[FIELD_PARTITION_VALUES];
    if (action->kind == ACTION_ADD)
        action->rows = count_rows(reader, fields[FIELD_STATS], fields[FIELD_VECTOR]);
    if (value_is_null(fields[FIELD_VECTOR]))
        return 0;
    return read_vector(reader, fields[FIELD_VECTOR], action, err);
}

static int read_subject(struct reader *reader, struct action *action, const char *field,
                        struct error *err)
{
    struct span value = value_member(action->body, field);

    if (!value_is_string(value))
        return lacks(action, field, "a string", err);
    action->subject = value_text(value, &reader->subject);
    return 0;
}

static int read_number(struct action *action, const char *field, struct error *err)
{
    if (!value_to_int64(value_member(action->body, field), &action->number))
        return lacks(action, field, "an integer", err);
    return 0;
}

static int read_other_action(struct reader *reader, struct action *action, struct error *err)
{
    switch (action->kind) {
    case ACTION_TXN:
        if (read_subject(reader, action, "appId", err) < 0)
            return -1;
        return read_number(action, "version", err);
    case ACTION_PROTOCOL:
        if (read_number(action, "minReaderVersion", err) < 0)
            return -1;
        return read_number(action, "minWriterVersion", err);
    case ACTION_DOMAIN_METADATA:
        return read_subject(reader, action, "domain", err);
    case ACTION_METADATA:
        return read_subject(reader, action, "id", err);
    default:
        return action_is_file(action->kind) ? lacks(action, "path", "in an object", err) : 0;
    }
}

static int read_line(struct reader *reader, action_visitor *visit, void *context, struct error *err)
{
    struct scan *scan = &reader->scan;
    struct span key;

    scan_peek(scan);
    if (scan->at == scan->end)
        return 0;
    scan_object(scan);
    while (scan_key(scan, &key)) {
        struct span name = value_text(key, &reader->key);
        struct action action = {.kind = action_kind_of(name)};

        if (action.kind == ACTION_UNKNOWN)
            action.name = name;
        if (action_is_file(action.kind) && scan_peek(scan) == '{') {
            if (read_file_action(reader, &action, err) < 0)
                return -1;
        } else if (!scan_value(scan, &action.body) || value_is_null(action.body)) {
            continue;
        } else if (read_other_action(reader, &action, err) < 0) {
            return -1;
        }
        if (visit(context, &action, err) < 0)
            return -1;
    }
    return scan_finish(scan) ? 0 : not_json(scan, err);
}

int actions_read_piece(struct span data, size_t lines_before, action_visitor *visit, void *context,
                       struct error *err)
{
    CLEANUP(reader_done) struct reader reader = {0};

    for (size_t at = 0, line = lines_before + 1; at < data.length; line++) {
        const char *start = data.data + at;
        const char *newline = memchr(start, '\n', data.length - at);
        size_t length = newline ? (size_t)(newline - start) : data.length - at;

        reader.scan = scan_start((struct span){start, length});
        if (read_line(&reader, visit, context, err) < 0)
            return error_wrap(err, "line %zu", line);
        at += length + 1;
    }
    return 0;
}

int actions_read(struct span data, action_visitor *visit, void *context, struct error *err)
{
    return actions_read_piece(data, 0, visit, context, err);
}

int actions_read_line(struct span line, action_visitor *visit, void *context, struct error *err)
{
    CLEANUP(reader_done) struct reader reader = {.scan = scan_start(line)};

    return read_line(&reader, visit, context, err);
}

int actions_read_file(enum action_kind kind, struct span body, action_visitor *visit, void *context,
                      struct error *err)
{
    CLEANUP(reader_done) struct reader reader = {.scan = scan_start(body)};
    struct action action = {.kind = kind};

    return read_file_action(&reader, &action, err) < 0 ? -1 : visit(context, &action, err);
}

void action_write(enum action_kind kind, const json_t *body, struct buf *out)
{
    buf_printf(out, "{\"%s\":", action_name(kind));
    json_append(out, body);
    buf_puts(out, "}\n");
}
