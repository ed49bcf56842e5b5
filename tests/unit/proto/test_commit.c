/* Writer rules for file actions, conflicts, and drafts. */
#include "proto/outline.h"
#include "proto/partition.h"
#include "tests/unit/proto/fixture.h"

#define ADD_WITH(path, day, more)                                                     \
    "{'add':{'path':'" path "','size':1,'partitionValues':{'day':'" day "'},'stats':" \
    "{'numRecords':10}" more "}}"
#define ADD(path, day) ADD_WITH(path, day, "")
#define REMOVE(path) "{'remove':{'path':'" path "'}}"
#define COMPACT(from, to) \
    "{'remove':{'path':'" from "','dataChange':false}}," ADD_WITH(to, "1", ",'dataChange':false")
#define VECTOR                                                                        \
    ",'deletionVector':{'storageType':'u','pathOrInlineDv':'ab01234567890123456789'," \
    "'offset':1,'sizeInBytes':34,'cardinality':2}"
#define TXN(version) "{'txn':{'appId':'app','version':" #version "}}"
#define DOMAIN(name) "{'domainMetadata':{'domain':'" name "','configuration':'{}'}}"
#define BLIND(actions) "{'actions':[" actions "]}"
#define BASED(actions) "{'read_version':1,'actions':[" actions "]}"
#define READING(read, actions) "{'read_version':1,'read':" read ",'actions':[" actions "]}"

#define APPEND_ONLY "{'delta.appendOnly':true}"
#define FEED "{'delta.enableChangeDataFeed':true,'delta.enableDeletionVectors':true}"
#define VECTORS "{'delta.enableDeletionVectors':true}"
#define DOMAINS "{'delta.feature.domainMetadata':'supported'}"
#define ROW_IDS "{'delta.enableRowTracking':true}"
#define WRITE_SERIALIZABLE "{'delta.isolationLevel':'WriteSerializable'}"

static struct error err;

/* Version 1 has `a` in day 1 and `b` in day 2. */
static void start(struct table *table, const char *properties)
{
    assert_ok(table_create(table, STRUCT(COLUMN("id", "long") "," COLUMN("day", "integer")),
                           "['day']", properties, &err));
    assert_ok(table_commit(table, BLIND(ADD("a", "1") "," ADD("b", "2")), &err));
}

static const struct {
    const char *properties;
    const char *winner; /* committed first, or NULL */
    const char *request;
    const struct error_kind *kind; /* NULL if it commits */
    const char *text;              /* in the error, or in the commit */
} cases[] = {
    {0, 0, "{'actions':[" TXN(1) "],'readVersion':1}", ERR_INVALID_COMMIT, "'readVersion'"},
    {0, 0, "{'actions':[" TXN(1) "],'read_version':-1}", ERR_INVALID_COMMIT, "from 0"},
    {0, 0, "{'actions':[" TXN(1) "],'read_version':2}", ERR_INVALID_COMMIT, "newest"},
    {0, 0, "{'actions':[" TXN(1) "],'read':{}}", ERR_INVALID_COMMIT, "read_version"},
    {0, 0, BLIND(""), ERR_INVALID_COMMIT, "nothing"},
    {0, 0, BLIND("7"), ERR_INVALID_COMMIT, "actions[0]"},
    {0, 0, BLIND("{'Add':{}}"), ERR_INVALID_COMMIT, "'Add'"},
    {0, 0, BLIND(TXN(1) ",{'add':{'path':'f'}}"), ERR_INVALID_COMMIT, "actions[1] (add): 'size'"},
    {0, 0, BLIND(ADD_WITH("f", "1", ",'tags':{'a':1}")), ERR_INVALID_COMMIT, "'tags'"},
    {0, 0, BLIND("{'add':{'path':'f','size':1,'stats':{'a':0.1}}}"), ERR_INVALID_COMMIT, "'stats'"},
    {0, 0, BLIND("{'add':{'path':'f','size':1,'stats':'{'}}"), ERR_INVALID_COMMIT, "'stats'"},
    {0, 0, BLIND("{'add':{'path':'f','size':1}}"), ERR_INVALID_COMMIT, "'day' is missing"},
    {0, 0, BLIND("{'add':{'path':'f','size':1,'partitionValues':{'day':null,'x':''}}}"),
     ERR_INVALID_COMMIT, "'x' is not"},
    {0, 0, BLIND(ADD("f", "x")), ERR_INVALID_COMMIT, "not a valid integer"},
    {0, 0, BLIND(ADD("a", "2")), ERR_INVALID_COMMIT, "other 'partitionValues'"},
    {0, 0, BLIND(ADD("a b", "1")), ERR_INVALID_COMMIT, "%20"},
    {0, 0, BLIND(ADD("100%", "1")), ERR_INVALID_COMMIT, "escape"},
    {0, 0, BLIND(ADD("at=1:2/f", "1")), ERR_INVALID_COMMIT, "%3A"},
    {0, 0, BLIND(ADD("x%2f%2e./f", "1")), ERR_INVALID_COMMIT, "'..'"},
    {0, 0, BLIND(ADD("%5Fdelta_log/f", "1")), ERR_INVALID_COMMIT, "inside _delta_log"},
    {0, 0, BLIND(ADD("f", "1") "," ADD(TABLE "/f", "1")), ERR_INVALID_COMMIT, "duplicate"},
    {0, 0, BASED(ADD("a", "1") "," REMOVE("a")), ERR_INVALID_COMMIT, "both added and removed"},
    {0, 0, BLIND(REMOVE("a")), ERR_INVALID_COMMIT, "read_version"},
    {0, 0, BASED(REMOVE("f")), ERR_INVALID_COMMIT, "not a live file"},
    {0, 0, BASED(DOMAIN("mine")), ERR_INVALID_COMMIT, "'domainMetadata'"},
    {DOMAINS, 0, BASED(DOMAIN("delta.rowTracking")), ERR_INVALID_COMMIT, "system"},
    {0, 0,
     BLIND("{'add':{'path':'f','size':1,'partitionValues':{'day':null},'stats':'{`a`: 0.10}'}}"), 0,
     "'stats':'{`a`: 0.10}','dataChange':true,'modificationTime':5000}"},
    {0, 0, BASED(REMOVE("s3a://lake/t/a")), 0,
     "{'path':'a','dataChange':true,'deletionTimestamp':5000,'extendedFileMetadata':true,"
     "'partitionValues':{'day':'1'},'size':1}"},
    {0, 0, BLIND(TXN(1) ",{'commitInfo':{'operation':'X','operationParameters':{'n':[1]}}}"), 0,
     "'operation':'X','operationParameters':{'n':'[1]'}"},

    {APPEND_ONLY, 0, BASED(REMOVE("a")), ERR_INVALID_COMMIT, "append-only"},
    {APPEND_ONLY, 0, BASED(COMPACT("a", "f")), 0, "'isBlindAppend':false"},
    {FEED, 0, BASED(REMOVE("a") "," ADD("f", "1")), ERR_INVALID_COMMIT, "cdc"},
    {FEED, 0, BASED(REMOVE("a") "," ADD_WITH("a", "1", VECTOR)), ERR_INVALID_COMMIT, "cdc"},
    {FEED, 0,
     BASED(REMOVE("a") "," ADD("f",
                               "1") ",{'cdc':{'path':'c','size':1,'partitionValues':{'day':'1'}}}"),
     0, "{'cdc':{'path':'c'"},
    {0, 0, BASED(REMOVE("a") "," ADD_WITH("a", "1", VECTOR)), ERR_INVALID_COMMIT,
     "deletionVectors"},
    {VECTORS, 0, BASED(ADD_WITH("a", "1", VECTOR)), ERR_INVALID_COMMIT, "remove that"},
    {VECTORS, BASED(REMOVE("a") "," ADD_WITH("a", "1", VECTOR)),
     "{'read_version':2,'actions':[" REMOVE("a") "]}", ERR_INVALID_COMMIT, "live with another"},
    {ROW_IDS, 0, BLIND(ADD("f", "1")), 0, "'baseRowId':20,'defaultRowCommitVersion':2"},
    {ROW_IDS, 0, BASED(REMOVE("b")), 0, "'baseRowId':10,'defaultRowCommitVersion':1"},
    {ROW_IDS, 0, BLIND(ADD("b", "2")), 0, "'baseRowId':10,'defaultRowCommitVersion':1"},
    {ROW_IDS, 0, BLIND(ADD_WITH("f", "1", ",'baseRowId':20")), ERR_INVALID_COMMIT, "'baseRowId'"},
    {ROW_IDS, BLIND(ADD("g", "1")), READING("{}", ADD("f", "1")), 0, "`rowIdHighWaterMark`:39"},
    {"{'delta.enableInCommitTimestamps':true}", 0, BLIND(TXN(1)), 0,
     "{'commitInfo':{'inCommitTimestamp':5002,"},
    {0, BLIND(TXN(7)), BLIND(TXN(7)), ERR_TRANSACTION_ALREADY_COMMITTED, "version 7"},
    {0, BLIND(TXN(7)), BLIND(TXN(8)), 0, TXN(8)},

    {0, BLIND(TXN(7)), BASED(TXN(8)), ERR_CONCURRENT_TRANSACTION, "app"},
    {0, BLIND(ADD("g", "1")), BASED(ADD("f", "2")), ERR_CONCURRENT_APPEND, "version 2"},
    {0, BLIND(ADD("g", "1")), READING("{'partitions':[{'day':'2'},{'day':null}]}", REMOVE("b")), 0,
     "'readVersion':1"},
    {0, BLIND(ADD("g", "2")), READING("{'partitions':[{'day':'02'}]}", REMOVE("b")),
     ERR_CONCURRENT_APPEND, ": g"},
    {0, 0, READING("{'partitions':[{'dya':'2'}]}", REMOVE("b")), ERR_INVALID_COMMIT, "'dya'"},
    {WRITE_SERIALIZABLE, BLIND(ADD("g", "1")), BASED(REMOVE("a")), 0, "'remove'"},
    {WRITE_SERIALIZABLE, BASED(ADD("g", "1")), BASED(REMOVE("a")), ERR_CONCURRENT_APPEND, ": g"},
    {0, BLIND(ADD("g", "1")), BASED(COMPACT("a", "f")), 0, "'remove'"},
    {0, BASED(REMOVE("b")), BASED(COMPACT("a", "f")), 0, "'remove'"},
    {0, BASED(COMPACT("a", "f")), BASED(REMOVE("b")), 0, "'remove'"},
    {0, BASED(COMPACT("a", "f")), BASED(REMOVE("a")), ERR_CONCURRENT_DELETE_DELETE, "only moved"},
    {0, BASED(COMPACT("a", "f")), BASED(ADD("a", "1")), ERR_CONCURRENT_DELETE_READ, ": a"},
    {0, BASED("{'remove':{'path':'a','dataChange':false}}"), BASED(REMOVE("b")),
     ERR_CONCURRENT_DELETE_READ, ": a"},
    {0, BASED(REMOVE("b")), BASED(REMOVE("a")), ERR_CONCURRENT_DELETE_READ, ": b"},
    {0, BASED(REMOVE("b")), READING("{'files':['a']}", REMOVE("a")), 0, "'remove'"},
    {0, BASED(REMOVE("b")), READING("{'files':['" TABLE "/b']}", REMOVE("a")),
     ERR_CONCURRENT_DELETE_READ, ": b"},
    {0, BASED(REMOVE("a")), BASED(ADD_WITH("a", "1", ",'dataChange':false")),
     ERR_CONCURRENT_DELETE_READ, ": a"},
    {VECTORS, BASED(REMOVE("a") "," ADD_WITH("a", "1", VECTOR)), BASED(COMPACT("a", "f")),
     ERR_CONCURRENT_DELETE_DELETE, ": a"},
    {DOMAINS, BASED(DOMAIN("x")), BASED(DOMAIN("x")), ERR_CONCURRENT_DOMAIN_METADATA, ": x"},
    {DOMAINS, BASED(DOMAIN("x")), BASED(DOMAIN("y")), 0, "'removed':false"},
    {0, BASED("{'protocol':{'minReaderVersion':1,'minWriterVersion':3}}"), READING("{}", TXN(1)),
     ERR_PROTOCOL_CHANGED, "protocol"},
    {0, 0, "{'read_version':0,'actions':[" TXN(1) "]}", ERR_CONCURRENT_APPEND, "version 1"},
};

START_TEST(commits_by_the_rules)
{
    CLEANUP(table_done) struct table table = {0};

    start(&table, cases[_i].properties);
    if (cases[_i].winner)
        assert_ok(table_commit(&table, cases[_i].winner, &err));
    if (cases[_i].kind) {
        assert_fails(table_commit(&table, cases[_i].request, &err), cases[_i].kind, cases[_i].text);
    } else {
        assert_ok(table_commit(&table, cases[_i].request, &err));
        assert_logged(&table, cases[_i].text);
    }
}
END_TEST

START_TEST(follows_what_an_engine_did_to_the_table)
{
    CLEANUP(table_done) struct table table = {0};

    start(&table, NULL);
    assert_ok(table_put(&table, "{'metaData':{'id':'x'}}", &err));
    assert_fails(table_commit(&table, BASED(TXN(1)), &err), ERR_METADATA_CHANGED, "version 2");
    assert_ok(table_put(&table,
                        "{'protocol':{'minReaderVersion':1,'minWriterVersion':7,"
                        "'writerFeatures':['future']}}",
                        &err));
    assert_fails(table_commit(&table, BLIND(TXN(1)), &err), ERR_UNSUPPORTED_FEATURE, "'future'");
}
END_TEST

START_TEST(blind_appends_share_a_version)
{
    static const struct {
        const char *request;
        enum draft_result result;
    } offers[] = {
        {BLIND(ADD("f", "1") "," TXN(1)), DRAFT_ADDED},
        {BLIND(ADD("g", "1") "," ADD("h", "x")), DRAFT_REFUSED},
        {BLIND(ADD("f", "1")), DRAFT_LATER},
        {BLIND(TXN(2)), DRAFT_LATER},
        {BASED(ADD("g", "1")), DRAFT_LATER},
        {"{'batch':false,'actions':[" ADD("g", "1") "]}", DRAFT_LATER},
        {BLIND(ADD("g", "1") ",{'commitInfo':{'userMetadata':'mine'}}"), DRAFT_ADDED},
    };
    struct transaction *transactions[ARRAY_LEN(offers)] = {0};
    CLEANUP(table_done) struct table table = {0};

    start(&table, ROW_IDS);
    CLEANUP(draft_freep) struct draft *draft = draft_new(table.head, NOW_MS);
    for (size_t i = 0; i < ARRAY_LEN(offers); i++) {
        assert_ok(request_parse(offers[i].request, &transactions[i], &err));
        ck_assert_int_eq(draft_add(draft, transactions[i], &err), offers[i].result);
    }
    assert_ok(table_publish(&table, draft, &err));
    for (size_t i = 0; i < ARRAY_LEN(offers); i++)
        transaction_free(transactions[i]);

    ck_assert_int_eq(snapshot_summary(table.head)->num_files, 4);
    assert_logged(&table, "`rowIdHighWaterMark`:39");
    json_auto_t *info = commit_info_read(table.log[2].data, table.log[2].length);
    json_t *entries = json_object_get(json_object_get(info, "deltad"), "commits");
    ck_assert_uint_eq(json_array_size(entries), 2);
    ck_assert_str_eq(json_get_text(json_array_get(entries, 0), "idempotencyKey"), "key-1");
    ck_assert_ptr_nonnull(json_object_get(json_array_get(entries, 1), "commitInfo"));
    ck_assert_ptr_null(json_object_get(info, "userMetadata"));
}
END_TEST

START_TEST(the_digest_ignores_order_only)
{
    CLEANUP(transaction_freep) struct transaction *one = NULL;
    CLEANUP(transaction_freep) struct transaction *same = NULL;
    CLEANUP(transaction_freep) struct transaction *other = NULL;

    assert_ok(request_parse(BLIND(TXN(1) ",{'add':{'path':'f','size':1}}"), &one, &err));
    assert_ok(request_parse(BLIND("{'add':{'size':1, 'path':'f'}}," TXN(1)), &same, &err));
    assert_ok(request_parse(BASED("{'add':{'size':1, 'path':'f'}}," TXN(1)), &other, &err));
    ck_assert(digest_equal(&transaction_traits(one)->digest, &transaction_traits(same)->digest));
    ck_assert(!digest_equal(&transaction_traits(one)->digest, &transaction_traits(other)->digest));
}
END_TEST

static const struct {
    const char *type, *value, *equal, *refused;
} values[] = {
    {"byte", "-128", "-0128", "128"},
    {"double", "1.0E10", "10000000000", "0x10"},
    {"float", "-Infinity", "-inf", "1e99"},
    {"decimal(5,2)", "100.50", "1.005e2", "1000.00"},
    {"decimal(12,10)", "0E-10", "-0.0", "1.5"},
    {"boolean", "true", "TRUE", "1"},
    {"date", "2026-01-02", "2026-1-2", "2026-02-30"},
    {"timestamp", "2026-01-02T03:04:05.000000Z", "2026-01-02 03:04:05", "2026-01-02"},
    {"timestamp_ntz", "2026-01-02 03:04:05.5", "2026-01-02 03:04:05.500", "2026-01-02T03:04:05Z"},
    {"string", "a", "a", ""},
};

START_TEST(partition_values_have_types)
{
    json_auto_t *type = json_string(values[_i].type);
    json_auto_t *good = json_pack("{ss}", "physical", values[_i].value);
    json_auto_t *bad = json_pack("{ss}", "physical", values[_i].refused);
    struct partition_column column = {"p", "physical", values[_i].type, .type = data_type_of(type)};
    CLEANUP(buf_done) struct buf one = {0};
    CLEANUP(buf_done) struct buf other = {0};

    assert_ok(partition_values_check(&column, 1, good, &err));
    assert_fails(partition_values_check(&column, 1, bad, &err), ERR_INVALID_COMMIT, "column 'p'");
    ck_assert(partition_value_canonical(column.type, values[_i].value, &one));
    ck_assert(partition_value_canonical(column.type, values[_i].equal, &other));
    ck_assert_str_eq(buf_text(&one), buf_text(&other));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, commits_by_the_rules, 0, ARRAY_LEN(cases));
    tcase_add_test(tests, follows_what_an_engine_did_to_the_table);
    tcase_add_test(tests, blind_appends_share_a_version);
    tcase_add_test(tests, the_digest_ignores_order_only);
    tcase_add_loop_test(tests, partition_values_have_types, 0, ARRAY_LEN(values));
}
