/* Creating tables, and changing their protocol and metadata. */
#include "tests/unit/proto/fixture.h"

#define ID COLUMN("id", "integer")
#define NAME COLUMN("name", "string")
#define MAPPED(name, physical, id)                                                 \
    "{'name':'" name                                                               \
    "','type':'integer','metadata':{'delta.columnMapping.physicalName':'" physical \
    "','delta.columnMapping.id':" #id "}}"
#define MAPPING(highest) \
    "{'delta.columnMapping.mode':'name','delta.columnMapping.maxColumnId':'" #highest "'}"
#define WIDENING "{'delta.enableTypeWidening':'true'}"
#define CONSTRAINT "{'delta.constraints.positive':'id > 0'}"
#define TIMESTAMPS "{'delta.enableInCommitTimestamps':'true'}"
#define GENERATED "{'name':'g','type':'long','metadata':{'delta.generationExpression':'id'}}"
#define VERSIONS(reader, writer) "'minReaderVersion':" #reader ",'minWriterVersion':" #writer
#define PROTOCOL(body) ",{'protocol':{" body "}}"
#define ADD_FILE "{'add':{'path':'f','size':1}}"

static struct error err;

static const struct {
    const char *columns, *partitions, *properties;
    const struct error_kind *kind; /* NULL if it is created */
    const char *text;              /* in the error, or in the commit */
} creations[] = {
    {ID, 0, 0, 0, "{" VERSIONS(1, 2) "}"},
    {"{'name':'a','type':{'type':'array','elementType':'long'}}", 0, 0, 0,
     "`containsNull`:true},`nullable`:true,`metadata`:{}"},
    {ID, 0, "{'delta.enableChangeDataFeed':true}", 0, VERSIONS(1, 4)},
    {COLUMN("a b", "long"), 0, "{'delta.columnMapping.mode':'id'}", 0, VERSIONS(2, 5)},
    {ID "," NAME, 0, "{'delta.columnMapping.mode':'name'}", 0, "maxColumnId':'2'"},
    {"{'name':'at','type':'timestamp_ntz','nullable':false}", 0, 0, 0,
     "'readerFeatures':['timestampNtz'],'writerFeatures':['invariants','timestampNtz']"},
    {ID, 0, "{'delta.enableRowTracking':true}", 0,
     VERSIONS(1, 7) ",'writerFeatures':['rowTracking','domainMetadata']"},
    {ID, 0, "{'delta.minWriterVersion':3}", 0, VERSIONS(1, 3)},
    {ID, 0, "{'delta.feature.catalogManaged':'supported'}", ERR_UNSUPPORTED_FEATURE, "catalogM"},
    {ID, 0, "{'delta.enableIcebergCompatV2':true}", ERR_UNSUPPORTED_FEATURE, "icebergCompatV2"},
    {ID, 0, "{'delta.appendOnly':'yes'}", ERR_INVALID_COMMIT, "true or false"},
    {ID, 0, "{'delta.logRetentionDuration':'1 month'}", ERR_INVALID_COMMIT, "interval"},
    {"", 0, 0, ERR_INVALID_SCHEMA, "at least one"},
    {COLUMN("a", "int"), 0, 0, ERR_INVALID_SCHEMA, "unknown type \"int\""},
    {COLUMN("a", "decimal(39,0)"), 0, 0, ERR_INVALID_SCHEMA, "unknown type"},
    {COLUMN("é", "long") "," COLUMN("É", "long"), 0, 0, ERR_INVALID_SCHEMA, "duplicate"},
    {COLUMN("a b", "long"), 0, 0, ERR_INVALID_SCHEMA, "columnMapping"},
    {ID, "['day']", 0, ERR_INVALID_SCHEMA, "'day'"},
    {ID, "['id']", 0, ERR_INVALID_SCHEMA, "at least one"},
};

START_TEST(creates_tables)
{
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(freep) char *schema = xasprintf(STRUCT("%s"), creations[_i].columns);
    int result =
        table_create(&table, schema, creations[_i].partitions, creations[_i].properties, &err);

    if (creations[_i].kind) {
        assert_fails(result, creations[_i].kind, creations[_i].text);
    } else {
        assert_ok(result);
        assert_logged(&table, creations[_i].text);
    }
}
END_TEST

struct shape {
    const char *columns, *properties, *partitions;
};

/* Each starts from a table with the file `f`. */
static const struct {
    struct shape before, after;
    const char *more_actions;
    const struct error_kind *kind;
    const char *text;
} changes[] = {
    {{ID, 0, 0}, {NAME "," ID, 0, 0}, "", 0, "`name`:`name`"},
    {{ID, 0, 0},
     {ID ",{'name':'n','type':'long','nullable':false}", 0, 0},
     "",
     ERR_INVALID_SCHEMA,
     "must be nullable"},
    {{ID, 0, 0},
     {"{'name':'id','type':'integer','nullable':false}", 0, 0},
     "",
     ERR_INVALID_SCHEMA,
     "cannot become false"},
    {{ID "," NAME, 0, 0}, {ID, 0, 0}, "", ERR_INVALID_SCHEMA, "column 'name'"},
    {{ID "," NAME, 0, 0}, {ID "," NAME, 0, "['id']"}, "", ERR_INVALID_SCHEMA, "partition columns"},
    {{ID, 0, 0},
     {NAME "," COLUMN("id", "date"), 0, "['id']"},
     ",{'remove':{'path':'f'}}",
     0,
     "'partitionColumns':['id']"},
    {{ID, 0, 0}, {COLUMN("id", "long"), 0, 0}, "", ERR_INVALID_SCHEMA, "typeWidening"},
    {{ID, WIDENING, 0},
     {COLUMN("id", "short"), WIDENING, 0},
     "",
     ERR_INVALID_SCHEMA,
     "not possible"},
    {{ID, WIDENING, 0}, {COLUMN("id", "long"), WIDENING, 0}, "", ERR_INVALID_SCHEMA, "typeChanges"},
    {{ID, WIDENING, 0},
     {"{'name':'id','type':'long','metadata':{'delta.typeChanges':[{'fromType':'integer',"
      "'toType':'long'}]}}",
      WIDENING, 0},
     "",
     0,
     "`type`:`long`"},
    {{ID, 0, 0}, {MAPPED("id", "id", 1), MAPPING(1), 0}, "", ERR_INVALID_COMMIT, "'columnMapping'"},
    {{ID, 0, 0},
     {MAPPED("id", "id", 1), MAPPING(1), 0},
     PROTOCOL(VERSIONS(2, 5)),
     0,
     VERSIONS(2, 5)},
    {{ID, 0, 0},
     {MAPPED("id", "x", 1), MAPPING(1), 0},
     PROTOCOL(VERSIONS(2, 5)),
     ERR_INVALID_SCHEMA,
     "physical name"},
    {{MAPPED("a", "x", 1) "," MAPPED("b", "y", 2), MAPPING(2), 0},
     {MAPPED("c", "x", 1), MAPPING(2), 0},
     "",
     0,
     "`name`:`c`"},
    {{MAPPED("a", "x", 1), MAPPING(1), 0},
     {MAPPED("a", "y", 1), MAPPING(1), 0},
     "",
     ERR_INVALID_SCHEMA,
     "an id above"},
    {{MAPPED("a", "x", 1), MAPPING(1), 0},
     {MAPPED("a", "x", 1), 0, 0},
     "",
     ERR_INVALID_SCHEMA,
     "none to name"},
    {{ID, 0, 0},
     {ID, CONSTRAINT, 0},
     PROTOCOL(VERSIONS(1, 3)),
     ERR_UNSUPPORTED_FEATURE,
     "checkConstraints"},
    {{ID, CONSTRAINT, 0}, {ID "," NAME, CONSTRAINT, 0}, "", 0, "id > 0"},
    {{ID, CONSTRAINT, 0},
     {ID, CONSTRAINT, 0},
     ",{'add':{'path':'g','size':1}}",
     ERR_UNSUPPORTED_FEATURE,
     "checkConstraints"},
    {{ID, 0, 0},
     {ID "," GENERATED, 0, 0},
     PROTOCOL(VERSIONS(1, 4)),
     ERR_UNSUPPORTED_FEATURE,
     "generatedColumns"},
    {{ID, 0, 0}, {ID, 0, 0}, PROTOCOL(VERSIONS(1, 1)), ERR_INVALID_COMMIT, "downgrade"},
    {{ID, TIMESTAMPS, 0},
     {ID, 0, 0},
     PROTOCOL(VERSIONS(1, 7) ",'writerFeatures':[]"),
     ERR_INVALID_COMMIT,
     "drops the feature 'inCommitTimestamp'"},
    {{ID, 0, 0},
     {ID, 0, 0},
     PROTOCOL(VERSIONS(1, 7) ",'writerFeatures':['deletionVectors']"),
     ERR_INVALID_COMMIT,
     "both"},
    {{ID, 0, 0},
     {ID, 0, 0},
     PROTOCOL(VERSIONS(1, 7) ",'writerFeatures':['future']"),
     ERR_UNSUPPORTED_FEATURE,
     "'future'"},
    {{ID, 0, 0},
     {ID, 0, 0},
     PROTOCOL(VERSIONS(1, 7) ",'writerFeatures':[]"),
     0,
     "['appendOnly','invariants']"},
    {{ID, 0, 0},
     {ID, TIMESTAMPS, 0},
     PROTOCOL(VERSIONS(1, 7) ",'writerFeatures':['inCommitTimestamp']"),
     0,
     "EnablementVersion':'2','delta.inCommitTimestampEnablementTimestamp':'5000'"},
    {{ID, 0, 0},
     {ID, "{'delta.enableRowTracking':'true'}", 0},
     PROTOCOL(VERSIONS(1, 7) ",'writerFeatures':['rowTracking','domainMetadata']"),
     ERR_INVALID_COMMIT,
     "'f' has none"},
};

static int change(struct table *table, const char *id, struct shape shape, const char *more_actions)
{
    CLEANUP(freep) char *schema = xasprintf(STRUCT("%s"), shape.columns);

    for (char *quote = schema; (quote = strchr(quote, '\''));)
        *quote = '`';
    CLEANUP(freep)
    char *request = xasprintf("{'read_version':1,'actions':[{'metaData':{'id':'%s','schemaString':"
                              "'%s','partitionColumns':%s,'configuration':%s}}%s]}",
                              id, schema, shape.partitions ? shape.partitions : "[]",
                              shape.properties ? shape.properties : "{}", more_actions);
    return table_commit(table, request, &err);
}

START_TEST(changes_tables)
{
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(freep) char *schema = xasprintf(STRUCT("%s"), changes[_i].before.columns);

    assert_ok(table_create(&table, schema, NULL, changes[_i].before.properties, &err));
    assert_ok(table_put(&table, ADD_FILE, &err));
    int result = change(&table, json_get_text(snapshot_summary(table.head)->metadata, "id"),
                        changes[_i].after, changes[_i].more_actions);
    if (changes[_i].kind) {
        assert_fails(result, changes[_i].kind, changes[_i].text);
    } else {
        assert_ok(result);
        assert_logged(&table, changes[_i].text);
    }
}
END_TEST

START_TEST(keeps_the_id_and_bounds_depth)
{
    CLEANUP(table_done) struct table table = {0};
    CLEANUP(freep) char *schema = xstrdup("'long'");

    assert_ok(table_create(&table, STRUCT(ID), NULL, NULL, &err));
    assert_ok(table_put(&table, ADD_FILE, &err));
    assert_fails(change(&table, "other", (struct shape){ID, 0, 0}, ""), ERR_INVALID_COMMIT, "'id'");

    for (int depth = 0; depth < 41; depth++) {
        CLEANUP(freep) char *inner = schema;
        schema = xasprintf(STRUCT("{'name':'a','type':%s}"), inner);
    }
    assert_fails(table_create(&table, schema, NULL, NULL, &err), ERR_INVALID_SCHEMA, "deeper");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, creates_tables, 0, ARRAY_LEN(creations));
    tcase_add_loop_test(tests, changes_tables, 0, ARRAY_LEN(changes));
    tcase_add_test(tests, keeps_the_id_and_bounds_depth);
}
