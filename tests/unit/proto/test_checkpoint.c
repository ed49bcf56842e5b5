/* Replay from files that are read in pieces, and the values that checkpoints hold. */
#include <math.h>

#include "proto/checkpoint.h"
#include "proto/scalar_json.h"
#include "tests/unit/proto/fixture.h"

#define METADATA "{'metaData':{'id':'x'}}\n"
#define START "{'protocol':{'minReaderVersion':1,'minWriterVersion':2}}\n" METADATA
#define MANY_FILES 40000

static struct error err;

struct memory_file {
    struct byte_source source;
    struct buf text;
    int64_t fails_from; /* an offset, or 0 */
    size_t longest_read;
};

static void memory_file_done(struct memory_file *file)
{
    buf_done(&file->text);
}

static int read_memory(const struct byte_source *source, int64_t offset, size_t length,
                       struct buf *out, struct error *error)
{
    struct memory_file *file = source->context;

    if (file->fails_from > 0 && offset >= file->fails_from)
        return error_set(error, ERR_STORE_UNAVAILABLE, "the store is down");
    file->longest_read = MAX(file->longest_read, length);
    buf_append(out, file->text.data + offset, length);
    return 0;
}

static const struct byte_source *with_lines(struct memory_file *file, const char *lines)
{
    CLEANUP(freep) char *text = requote(lines);

    buf_puts(&file->text, text);
    file->source = (struct byte_source){"the.json", (int64_t)file->text.length, read_memory, file};
    return &file->source;
}

static int replay_lines(struct replay *replay, int64_t first, int64_t last, const char *lines)
{
    CLEANUP(memory_file_done) struct memory_file file = {0};

    return replay_json(replay, first, last, with_lines(&file, lines), &err);
}

/* Every seventh path has an escape, so that its key is not a part of its body. */
static void write_body(struct buf *out, size_t number)
{
    buf_printf(out, "{\"path\":\"f%s%zu\",\"size\":1,\"tags\":{\"pad\":\"%*zu\"},",
               number % 7 ? "" : "%20", number, number == 5 ? 3000000 : (int)(number % 400),
               number);
    buf_puts(out, "\"stats\":\"{\\\"numRecords\\\":2}\"}");
}

static void write_adds(struct buf *out)
{
    for (size_t i = 0; i < MANY_FILES; i++) {
        buf_puts(out, "{\"add\":");
        write_body(out, i);
        buf_puts(out, "}\n");
    }
}

static void assert_files(const struct snapshot *snapshot, size_t stride)
{
    CLEANUP(buf_done) struct buf wanted = {0};
    CLEANUP(buf_done) struct buf found = {0};

    for (size_t i = 0; i < MANY_FILES; i += stride) {
        write_body(&wanted, i);
        buf_putc(&wanted, '\n');
    }
    for (size_t cursor = 0; snapshot_write_files(snapshot, &cursor, 5000, &found);)
        continue;
    ck_assert(span_equal(span_of_buf(&found), span_of_buf(&wanted)));
    ck_assert_int_eq(snapshot_summary(snapshot)->num_records, 2 * MANY_FILES / stride);
}

START_TEST(a_large_commit_is_read_in_pieces_and_kept_small)
{
    CLEANUP(memory_file_done) struct memory_file file = {0};
    CLEANUP(memory_file_done) struct memory_file removes = {0};
    CLEANUP(replay_freep) struct replay *replay = replay_new(TABLE);
    CLEANUP(snapshot_unrefp) struct snapshot *full = NULL;
    CLEANUP(snapshot_unrefp) struct snapshot *thinned = NULL;

    write_adds(&file.text);
    assert_ok(replay_json(replay, 0, 0, with_lines(&file, START), &err));
    assert_ok(replay_finish(replay, &full, &err));
    ck_assert_uint_lt(file.longest_read, file.text.length);
    ck_assert_uint_lt(snapshot_memory(full), file.text.length / 2);

    CLEANUP(replay_freep) struct replay *next = replay_from(full);
    for (size_t i = 0; i < MANY_FILES; i++)
        if (i % 5)
            buf_printf(&removes.text, "{\"remove\":{\"path\":\"f%s%zu\"}}\n", i % 7 ? "" : " ", i);
    assert_ok(replay_json(next, 1, 1, with_lines(&removes, ""), &err));
    assert_ok(replay_finish(next, &thinned, &err));
    ck_assert_uint_lt(snapshot_memory(thinned), snapshot_memory(full) / 3);
    assert_files(full, 1);
    assert_files(thinned, 5);
}
END_TEST

START_TEST(the_first_failure_of_a_large_commit_is_named)
{
    CLEANUP(memory_file_done) struct memory_file file = {0};
    CLEANUP(replay_freep) struct replay *broken = replay_new(TABLE);
    CLEANUP(replay_freep) struct replay *cut_off = replay_new(TABLE);

    write_adds(&file.text);
    with_lines(&file, "{'add':{}}\n");
    write_adds(&file.text);
    with_lines(&file, "{");
    assert_fails(replay_json(broken, 0, 0, &file.source, &err), ERR_CORRUPT_LOG,
                 "the.json: line 40001: add");
    file.fails_from = 1;
    assert_fails(replay_json(cut_off, 0, 0, &file.source, &err), ERR_STORE_UNAVAILABLE, "the.json");
}
END_TEST

START_TEST(a_compaction_file_spans_versions)
{
    CLEANUP(replay_freep) struct replay *replay = replay_new(TABLE);
    CLEANUP(snapshot_unrefp) struct snapshot *snapshot = NULL;

    assert_ok(replay_lines(replay, 0, 0, START "{'add':{'path':'a','size':1}}"));
    assert_ok(
        replay_lines(replay, 1, 4,
                     "{'add':{'path':'a','size':1,'stats':'{`x`:1, `numRecords`: 10}',"
                     "'deletionVector':{'storageType':'u','pathOrInlineDv':'v','cardinality':3}}}\n"
                     "{'remove':{'path':'a'}}\n{'txn':{'appId':'app','version':8}}\n"
                     "{'domainMetadata':{'domain':'d','configuration':'c'}}"));
    replay_set_timestamp(replay, 77);
    assert_ok(replay_finish(replay, &snapshot, &err));

    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    ck_assert(summary->version == 4 && summary->num_records == 7 && summary->timestamp_ms == 77);
    json_auto_t *transactions = snapshot_transactions(snapshot);
    json_auto_t *domains = snapshot_domains(snapshot);
    ck_assert_int_eq(json_integer_value(json_object_get(transactions, "app")), 8);
    ck_assert_str_eq(json_get_text(domains, "d"), "c");

    CLEANUP(replay_freep) struct replay *next = replay_from(snapshot);
    assert_fails(replay_lines(next, 6, 6, ""), ERR_CORRUPT_LOG, "version 5 is missing");
}
END_TEST

static int open_no_sidecar(UNUSED void *context, const char *name,
                           UNUSED struct byte_source *ret_source, struct error *error)
{
    return error_set(error, ERR_STORE_UNAVAILABLE, "cannot open <%s>", name);
}

static int read_v2(const char *features, const char *more, struct snapshot **ret_snapshot)
{
    CLEANUP(memory_file_done) struct memory_file file = {0};
    CLEANUP(replay_freep) struct replay *replay = replay_new(TABLE);
    CLEANUP(freep)
    char *lines = xasprintf("{'checkpointMetadata':{'version':9}}\n" METADATA
                            "{'protocol':{'minReaderVersion':3,"
                            "'minWriterVersion':7,'readerFeatures':[%s]}}\n%s",
                            features, more);
    struct checkpoint_files files = {9,   with_lines(&file, lines), 1, true, open_no_sidecar, NULL,
                                     NULL};

    if (replay_checkpoint(replay, &files, &err) < 0)
        return -1;
    return replay_finish(replay, ret_snapshot, &err);
}

START_TEST(a_checkpoint_may_ask_for_any_known_reader_feature)
{
    CLEANUP(snapshot_unrefp) struct snapshot *snapshot = NULL;

    assert_fails(read_v2("'timeTravel2'", "", &snapshot), ERR_UNSUPPORTED_FEATURE, "'timeTravel2'");
    assert_fails(read_v2("", "{'sidecar':{'path':'file:/x/a%20b'}}", &snapshot),
                 ERR_STORE_UNAVAILABLE, "<a b>");
    assert_ok(read_v2("'columnMapping','deletionVectors','timestampNtz','v2Checkpoint',"
                      "'catalogManaged',"
                      "'vacuumProtocolCheck','typeWidening','typeWidening-preview','variantType',"
                      "'variantType-preview','variantShredding','variantShredding-preview'",
                      "{'add':{'path':'a','size':1}}\n{'remove':{'path':'a'}}", &snapshot));

    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    ck_assert(summary->version == 9 && summary->num_files == 1 && summary->num_records == -1);
}
END_TEST

#define BYTES(text)              \
    {                            \
        (text), sizeof(text) - 1 \
    }
#define TEXT                                                               \
    {                                                                      \
        .type = PARQUET_BYTE_ARRAY, .logical.kind = PARQUET_LOGICAL_STRING \
    }
#define DECIMAL(digits)                          \
    {                                            \
        .type = PARQUET_BYTE_ARRAY, .logical = { \
            .kind = PARQUET_LOGICAL_DECIMAL,     \
            .scale = (digits)                    \
        }                                        \
    }
#define EIGHT(byte) byte byte byte byte byte byte byte byte

static const struct {
    struct parquet_node leaf;
    struct span value;
    enum scalar_use use;
    const char *wanted; /* empty if it is left out */
} scalars[] = {
    {TEXT, BYTES("long enough \xff"), SCALAR_MINIMUM, ""},
    {TEXT, BYTES("\xed\xa0\x80"), SCALAR_MAXIMUM, ""},
    {TEXT, BYTES("\xc3\xa9\xc3z"), SCALAR_FIELD, "\"\xc3\xa9\xef\xbf\xbdz\""},
    {TEXT, BYTES("a\0\"\\"), SCALAR_MAXIMUM, "\"a\\u0000\\\"\\\\\""},
    {DECIMAL(2), BYTES("\xff"), SCALAR_MINIMUM, "-0.01"},
    {DECIMAL(10), BYTES("\0"), SCALAR_MINIMUM, "0.0000000000"},
    {DECIMAL(0), BYTES(EIGHT("\xff") EIGHT("\xff") "\xff\0"), SCALAR_MINIMUM, "-256"},
    {DECIMAL(38), BYTES("\x80" EIGHT("\0") "\0\0\0\0\0\0\0"), SCALAR_MINIMUM,
     "-1.70141183460469231731687303715884105728"},
    {DECIMAL(0), BYTES("\x01" EIGHT("\0") EIGHT("\0")), SCALAR_MAXIMUM, ""},
    {DECIMAL(0), BYTES(""), SCALAR_MAXIMUM, ""},
    {{.type = PARQUET_INT96}, BYTES(EIGHT("\xff") "\xff\xff\xff\xff"), SCALAR_MAXIMUM, ""},
    {{.type = PARQUET_INT96},
     BYTES("\x01\0\0\0\0\0\0\0\x2c\xfe\x51\0"),
     SCALAR_MAXIMUM,
     "\"9999-12-31T00:00:00.000001Z\""},
};

START_TEST(values_are_spelled_safely_or_left_out)
{
    CLEANUP(buf_done) struct buf out = {0};
    bool written = scalar_write(&out, &scalars[_i].leaf, scalars[_i].value, scalars[_i].use);

    ck_assert_str_eq(buf_text(&out), scalars[_i].wanted);
    ck_assert(written == (out.length > 0));
}
END_TEST

START_TEST(reals_and_strings_read_back_as_they_were)
{
    static const char alphabet[] = "abcdefgh\"\\\"\\{} !#[]\x7f\n\x1f";
    const struct parquet_node leaf = {.type = PARQUET_DOUBLE};
    CLEANUP(buf_done) struct buf out = {0};
    CLEANUP(buf_done) struct buf scratch = {0};
    uint64_t seed = 5;

    for (int i = 0; i < 20000; i++) {
        double real = ((double)roll(&seed, 1U << 30) - 5e8) / pow(10, (double)roll(&seed, 40) - 20);
        char text[40];
        struct span original = {text, roll(&seed, sizeof(text))};
        struct span value;

        buf_truncate(&out, 0);
        scalar_write(&out, &leaf, (struct span){(char *)&real, sizeof(real)}, SCALAR_MINIMUM);
        if (strtod(buf_text(&out), NULL) != real)
            ck_abort_msg("%a became %s", real, buf_text(&out));

        for (size_t at = 0; at < original.length; at++)
            text[at] = alphabet[roll(&seed, sizeof(alphabet) - 1)];
        buf_truncate(&out, 0);
        string_write(&out, original);
        struct scan scan = scan_start(span_of_buf(&out));
        if (!scan_value(&scan, &value) || !span_equal(value_text(value, &scratch), original))
            ck_abort_msg("%s is not the string that was written", buf_text(&out));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_large_commit_is_read_in_pieces_and_kept_small);
    tcase_add_test(tests, the_first_failure_of_a_large_commit_is_named);
    tcase_add_test(tests, a_compaction_file_spans_versions);
    tcase_add_test(tests, a_checkpoint_may_ask_for_any_known_reader_feature);
    tcase_add_loop_test(tests, values_are_spelled_safely_or_left_out, 0, ARRAY_LEN(scalars));
    tcase_add_test(tests, reals_and_strings_read_back_as_they_were);
}
