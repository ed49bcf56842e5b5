/* Reading logs: their names, their replay, and the outline of one commit. */
#include <pthread.h>

#include "proto/live_set.h"
#include "proto/log_name.h"
#include "proto/outline.h"
#include "proto/path.h"
#include "tests/unit/proto/fixture.h"

#define START "{'protocol':{'minReaderVersion':1,'minWriterVersion':2}}\n{'metaData':{'id':'x'}}\n"
#define VECTOR "'deletionVector':{'storageType':'u','pathOrInlineDv':'v','offset':1}"
#define V7 "00000000000000000007"
#define KEYS 200

static struct error err;

START_TEST(classifies_log_names)
{
    CLEANUP(freep) char *url = log_commit_url(TABLE, 7);
    CLEANUP(freep) char *table = NULL;
    int64_t version = 0;
    bool canonical = true;

    ck_assert_str_eq(url, TABLE "/_delta_log/" V7 ".json");
    ck_assert_int_eq(log_name_parse(V7 ".json").version, 7);
    ck_assert_int_eq(log_name_parse(V7 ".crc").kind, LOG_FILE_CHECKSUM);
    ck_assert_int_eq(log_name_parse(V7 ".checkpoint.parquet").kind, LOG_FILE_CHECKPOINT);
    ck_assert_int_eq(log_name_parse(V7 ".checkpoint.0000000002.0000000003.parquet").parts, 3);
    ck_assert_int_eq(
        log_name_parse(V7 ".checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json").kind,
        LOG_FILE_CHECKPOINT_UUID);
    ck_assert_int_eq(log_name_parse(V7 ".00000000000000000009.compacted.json").last_version, 9);
    ck_assert_int_eq(log_name_parse(V7 ".json.tmp").kind, LOG_FILE_OTHER);
    ck_assert_int_eq(log_name_parse("09223372036854775807.json").kind, LOG_FILE_OTHER);
    ck_assert(!log_commit_url_parse(TABLE "_delta_log/7.json", &table, &version, &canonical));
    ck_assert(log_commit_url_parse(TABLE "/_delta_log/7.json", &table, &version, &canonical));
    ck_assert(text_equal(table, TABLE) && version == 7 && !canonical);
}
END_TEST

static const struct {
    const char *table, *uri, *key;
} spellings[] = {
    {TABLE, "at=00%253A00/f", "at=00%3A00/f"},
    {TABLE, "./a//b%20c", "a/b c"},
    {TABLE, "100%/f", "100%/f"},
    {TABLE, "s3a://lake/t/a%20b", "a b"},
    {TABLE, "/t/f", "f"},
    {TABLE, "s3n://lake/t2/f", "s3://lake/t2/f"},
    {TABLE, "//other/t/f", "s3://other/t/f"},
    {TABLE, "gs://lake/t/a%20b", "gs://lake/t/a%20b"},
    {"file:///t", "file:/t/f", "f"},
    {"file:///t", "file:///t/f", "f"},
    {"file:///t", "/u/f", "file:///u/f"},
};

START_TEST(spellings_of_a_file_share_a_key)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct file_key key = path_key(spellings[_i].table, span_of(spellings[_i].uri), &scratch);

    ck_assert(span_equal(key.text, span_of(spellings[_i].key)));
    ck_assert_int_eq(key.foreign, strstr(spellings[_i].key, "://") != NULL);
}
END_TEST

/* Each follows a version that adds `f`, of size 1. */
static const struct {
    const char *lines;
    int64_t files, bytes;
} replays[] = {
    {"{'add':{'path':'f','size':2," VECTOR "}}\n{'remove':{'path':'f'}}", 1, 2},
    {"{'remove':{'path':'f'}}\n{'add':{'path':'f','size':2," VECTOR "}}", 1, 2},
    {"{'add':{'path':'f','size':2}}\n{'remove':{'path':'f'}}", 1, 2},
    {"{'remove':{'path':'f'," VECTOR "}}", 1, 1},
    {"{'add':{'path':'s3a://lake/t/%66','size':5}}", 1, 5},
    {"\r\n {'add':null, 'remove' : {'deletionVector':null,'path':'\\u0066'}}\r\n\n", 0, 0},
    {"{'add':{'size':2,'partitionValues':{'b':'\\u0000'},'path':'g'}}\n{'new':[1]}\n"
     "{'commitInfo':{'n':123456789012345678901234567890}}\n"
     "{'metaData':{'id':'x','description':'\\u0000','n':1e999}}",
     2, 3},
    {"{'add':{'path':'g','size':9223372036854775807}}", 2, INT64_MAX},
};

START_TEST(reconciles_what_engines_write)
{
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(buf_done) struct buf listed = {0};
    size_t cursor = 0;

    assert_ok(table_put(&table, START "{'add':{'size':1, 'path':'f'}}", &err));
    CLEANUP(snapshot_unrefp) struct snapshot *old = snapshot_ref(table.head);
    assert_ok(table_put(&table, replays[_i].lines, &err));
    ck_assert_int_eq(snapshot_summary(table.head)->num_files, replays[_i].files);
    ck_assert_int_eq(snapshot_summary(table.head)->size_bytes, replays[_i].bytes);
    while (snapshot_write_files(old, &cursor, 1, &listed))
        continue;
    ck_assert_str_eq(buf_text(&listed), "{\"size\":1, \"path\":\"f\"}\n");
}
END_TEST

static const struct {
    const char *lines;
    const struct error_kind *kind;
    const char *message;
} unreadable[] = {
    {START "{'add':{'path':'f','size':1}", ERR_CORRUPT_LOG, "line 3"},
    {START "{'add':{'path':'f','size':'1'}}", ERR_CORRUPT_LOG, "'size'"},
    {"{'metaData':{'id':'x'}}", ERR_CORRUPT_LOG, "no protocol"},
    {START "{'protocol':{'minReaderVersion':4,'minWriterVersion':7}}", ERR_UNSUPPORTED_FEATURE,
     "reader version 4"},
    {START "{'protocol':{'minReaderVersion':3,'minWriterVersion':7,"
           "'readerFeatures':['typeWidening-preview','timeTravel2']}}",
     ERR_UNSUPPORTED_FEATURE, "'timeTravel2'"},
};

START_TEST(refuses_what_it_cannot_read)
{
    CLEANUP(table_done) struct table table = {0};

    assert_fails(table_put(&table, unreadable[_i].lines, &err), unreadable[_i].kind,
                 unreadable[_i].message);
}
END_TEST

struct view {
    struct live_set set;
    int64_t model[KEYS]; /* 0 for a key that is not live */
};

/* Returns NULL if the set holds exactly what the model does. */
static void *find_difference(void *argument)
{
    struct view *view = argument;
    struct live_entry entry;
    size_t live = 0;

    for (size_t key = 0; key < KEYS; key++) {
        bool found = live_set_find(&view->set, (struct span){(char *)&key, sizeof(key)}, &entry);
        if ((found ? entry.number : 0) != view->model[key])
            return view;
        live += found;
    }
    if (live != view->set.count)
        return view;
    for (size_t cursor = 0; live_set_next(&view->set, &cursor, &entry);)
        live--;
    return live == 0 ? NULL : view;
}

static void change_at_random(struct view *view, uint64_t *seed)
{
    bool put[KEYS] = {0};

    for (size_t count = roll(seed, 40); count > 0; count--) {
        size_t key = roll(seed, KEYS);
        struct live_entry entry = {.key = {(char *)&key, sizeof(key)},
                                   .body = span_of("{}"),
                                   .number = 1 + (int64_t)roll(seed, 1000)};
        if (roll(seed, 2)) {
            put[key] = live_set_put(&view->set, &entry);
            view->model[key] = entry.number;
        } else {
            live_set_remove(&view->set, entry.key, entry.variant);
            view->model[key] = put[key] ? view->model[key] : 0;
        }
    }
    live_set_seal(&view->set);
}

START_TEST(old_copies_stay_as_they_were_while_the_set_changes)
{
    struct view newest = {0};
    uint64_t seed = 99;

    for (int round = 0; round < 300; round++) {
        struct view old = newest;
        void *difference = NULL;
        pthread_t reader;

        newest.set = live_set_share(&old.set);
        ck_assert_int_eq(pthread_create(&reader, NULL, find_difference, &old), 0);
        for (int step = 0; step < 10; step++)
            change_at_random(&newest, &seed);
        pthread_join(reader, &difference);
        ck_assert(!difference && !find_difference(&old) && !find_difference(&newest));
        live_set_done(&old.set);
    }
    ck_assert_uint_lt(newest.set.memory_bytes, 64 * KIB);
    live_set_done(&newest.set);
}
END_TEST

static int outline_of(struct outline *outline, int64_t version, const char *lines)
{
    CLEANUP(freep) char *bytes = requote(lines);

    return outline_read(outline, TABLE, version, bytes, strlen(bytes), &err);
}

static const char *const refused_outlines[][2] = {
    {"\n", "no action"},
    {"[1]", "not a JSON object"},
    {"{'add':{'size':1}}", "'path'"},
    {"{'add':{'path':'f','path':'s3://other/f','size':1}}", "given once"},
    {"{'add':{'path':'a/%2e%2E/f','size':1}}", "'..'"},
    {"{'cdc':{'path':'..\\\\f'}}", "'..'"},
    {"{'remove':{'path':'.\\t./f'}}", "control character"},
    {"{'remove':{'path':'f','deletionVector':{'storageType':'u',"
     "'pathOrInlineDv':'..01234567890123456789'}}}",
     "'..'"},
    {"{'txn':{'appId':'a'}}", "'version'"},
    {"{'metaData':{'id':'x','schemaString':'{'}}", "schemaString"},
    {"{'add':{'path':'f','size':1}}", "version 0"},
};

START_TEST(outline_refuses)
{
    struct outline outline;

    assert_fails(outline_of(&outline, 0, refused_outlines[_i][0]), ERR_INVALID_COMMIT,
                 refused_outlines[_i][1]);
}
END_TEST

START_TEST(outline_knows_a_retry_and_foreign_paths)
{
    CLEANUP(outline_done) struct outline first = {0};
    CLEANUP(outline_done) struct outline retry = {0};
    CLEANUP(outline_done) struct outline other = {0};

    assert_ok(outline_of(&first, 1, "{'commitInfo':{'t':1}}\n{'add':{'path':'f','size':1}}"));
    assert_ok(outline_of(&retry, 2, "{'commitInfo':{'t':2}}\n{'add':{'path':'f','size':1}}"));
    assert_ok(outline_of(&other, 1,
                         "{'remove':{'path':'s3://b/f'}}\n{'add':{'path':'s3a://b/f','size':1,"
                         "'deletionVector':{'storageType':'p','pathOrInlineDv':'gs://b/v'}}}"));
    ck_assert(digest_equal(&first.writer, &retry.writer));
    ck_assert(!digest_equal(&first.writer, &other.writer));
    ck_assert_uint_eq(first.foreign_paths.count, 0);
    ck_assert_uint_eq(other.foreign_paths.count, 2);
    ck_assert(text_list_has(&other.foreign_paths, "gs://b/v"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, classifies_log_names);
    tcase_add_loop_test(tests, spellings_of_a_file_share_a_key, 0, ARRAY_LEN(spellings));
    tcase_add_loop_test(tests, reconciles_what_engines_write, 0, ARRAY_LEN(replays));
    tcase_add_loop_test(tests, refuses_what_it_cannot_read, 0, ARRAY_LEN(unreadable));
    tcase_add_test(tests, old_copies_stay_as_they_were_while_the_set_changes);
    tcase_add_loop_test(tests, outline_refuses, 0, ARRAY_LEN(refused_outlines));
    tcase_add_test(tests, outline_knows_a_retry_and_foreign_paths);
}
