/* Partition values and bounds, in Iceberg's binary form. */
#include "lib/text.h"
#include "proto/iceberg/data_file.h"
#include "tests/unit/proto/iceberg_fixture.h"

#define ROUNDS 3000

struct subject {
    struct iceberg_mapping *mapping;
    struct iceberg_describer *describer;
    struct iceberg_data_file file;
    bool has_int96;
};

static void subject_done(struct subject *subject)
{
    iceberg_describer_free(subject->describer);
    iceberg_mapping_free(subject->mapping);
}

static struct subject subject_of(struct sketch table)
{
    struct subject subject = {0};
    struct error err;

    assert_ok(remap(&subject.mapping, table, &err));
    subject.describer = iceberg_describer_new(subject.mapping);
    return subject;
}

/* A table with the column `c`, whose id is 1. */
static struct subject subject_of_type(const char *type, bool partitions)
{
    CLEANUP(freep) char *fields = xasprintf("c:%s other:binary", type);

    return subject_of((struct sketch){.fields = fields, .partitions = partitions ? "['c']" : NULL});
}

static int visit(void *context, const struct action *add, struct error *err)
{
    struct subject *subject = context;

    if (iceberg_describe(subject->describer, add, &subject->file, err) < 0)
        return -1;
    return subject->has_int96 ? iceberg_check_int96(subject->describer, add, err) : 0;
}

/* `members` are those of an add, but for its path and size. */
static int describe(struct subject *subject, const char *members, struct error *err)
{
    CLEANUP(freep) char *text = xasprintf("{'path':'a.parquet','size':1,%s}", members);
    CLEANUP(freep) char *body = requote(text);

    return actions_read_file(ACTION_ADD, span_of(body), visit, subject, err);
}

static int describe_partition(struct subject *subject, const char *value, struct error *err)
{
    CLEANUP(freep) char *members = xasprintf("'partitionValues':{'c':%s}", value);

    return describe(subject, members, err);
}

static struct iceberg_metrics describe_bounds(struct subject *subject, const char *min,
                                              const char *max)
{
    CLEANUP(freep)
    char *members = xasprintf(
        "'stats':'{`numRecords`:3,`minValues`:{`c`:%s},`maxValues`:{`c`:%s},`nullCount`:{`c`:0}}'",
        min, max);
    struct error err;

    assert_ok(describe(subject, members, &err));
    ck_assert_uint_eq(subject->file.metrics_count, 1);
    return subject->file.metrics[0];
}

/* `wanted` is hexadecimal, and NULL for no value. */
static void assert_bytes(struct iceberg_value value, const char *wanted)
{
    char text[256] = "";

    ck_assert_uint_lt(2 * value.bytes.length, sizeof(text));
    hex_encode(value.bytes.data, value.bytes.length, text);
    ck_assert_pstr_eq(value.bytes.data ? text : NULL, wanted);
}

static const struct {
    const char *type, *value, *bytes;
    int64_t number;
} partitions[] = {
    {"boolean", "'true'", "01", 1},
    {"boolean", "'false'", "00", 0},
    {"byte", "'-128'", "80ffffff", -128},
    {"short", "'258'", "02010000", 258},
    {"integer", "'0'", "00000000", 0},
    {"long", "'-9223372036854775808'", "0000000000000080", INT64_MIN},
    {"float", "'0.1'", "cdcccc3d", 0},
    {"double", "'-0.0'", "0000000000000080", 0},
    {"double", "'Infinity'", "000000000000f07f", 0},
    {"decimal(5,2)", "'1.28'", "0080", 128},
    {"decimal(5,2)", "'-1.28'", "80", -128},
    {"decimal(38,0)", "'-18446744073709551616'", "ff0000000000000000", 0},
    {"date", "'1969-12-31'", "ffffffff", -1},
    {"date", "'9999-12-31'", "a0c02c00", 2932896},
    {"timestamp", "'1970-01-01 00:00:01.000001'", "41420f0000000000", 1000001},
    {"timestamp", "'1970-01-01T00:00:00.000002Z'", "0200000000000000", 2},
    {"timestamp_ntz", "'1969-12-31 23:59:59.999999'", "ffffffffffffffff", -1},
    {"string", "'a/ %20=\\u00e9\\n'", "612f202532303dc3a90a", 0},
    {"string", "'null'", "6e756c6c", 0},
    {"binary", "'\\u0001\\u0000z'", "01007a", 0},
    {"string", "null", NULL, 0},
    {"string", "''", NULL, 0},
    {"date", "''", NULL, 0},
};

START_TEST(spells_a_partition_value)
{
    CLEANUP(subject_done) struct subject subject = subject_of_type(partitions[_i].type, true);
    struct error err;

    assert_ok(describe_partition(&subject, partitions[_i].value, &err));
    assert_bytes(subject.file.partition[0], partitions[_i].bytes);
    ck_assert_int_eq((int64_t)subject.file.partition[0].number, partitions[_i].number);
    ck_assert_int_eq(subject.file.record_count, -1);
    ck_assert_uint_eq(subject.file.metrics_count, 0);
}
END_TEST

static const char *const bad_partitions[][2] = {
    {"byte", "'128'"},           {"integer", "'1.5'"},        {"long", "'1\\u00002'"},
    {"decimal(3,1)", "'100.0'"}, {"decimal(3,1)", "'1.25'"},  {"boolean", "'yes'"},
    {"date", "'2026-02-30'"},    {"timestamp", "'midnight'"}, {"double", "'one'"},
};

START_TEST(refuses_a_partition_value_of_another_type)
{
    CLEANUP(subject_done) struct subject subject = subject_of_type(bad_partitions[_i][0], true);
    struct error err;

    assert_fails(describe_partition(&subject, bad_partitions[_i][1], &err), ERR_UNSUPPORTED_FEATURE,
                 "for the partition column 'c'; remove the file");
}
END_TEST

/* The type, and a value below another. */
static const char *const ordered[][3] = {
    {"integer", "'-1'", "'1'"},    {"decimal(5,2)", "'-2.00'", "'0.01'"},
    {"double", "'-0.0'", "'0.0'"}, {"float", "'-2'", "'-1'"},
    {"string", "'z'", "'é'"},      {"string", "'a'", "'ab'"},
};

START_TEST(orders_partition_values)
{
    CLEANUP(subject_done) struct subject low = subject_of_type(ordered[_i][0], true);
    CLEANUP(subject_done) struct subject high = subject_of_type(ordered[_i][0], true);
    struct data_type type = low.mapping->partition_fields[0].type;
    struct error err;

    assert_ok(describe_partition(&low, ordered[_i][1], &err));
    assert_ok(describe_partition(&high, ordered[_i][2], &err));
    ck_assert_int_lt(iceberg_value_compare(type, low.file.partition, high.file.partition), 0);
    ck_assert_int_gt(iceberg_value_compare(type, high.file.partition, low.file.partition), 0);
    ck_assert_int_eq(iceberg_value_compare(type, low.file.partition, low.file.partition), 0);
    ck_assert(!iceberg_value_is_nan(type, low.file.partition));
}
END_TEST

START_TEST(knows_a_partition_of_nan)
{
    CLEANUP(subject_done) struct subject subject = subject_of_type("float", true);
    struct error err;

    assert_ok(describe_partition(&subject, "'NaN'", &err));
    ck_assert(
        iceberg_value_is_nan(subject.mapping->partition_fields[0].type, subject.file.partition));
}
END_TEST

static const struct {
    const char *type, *min, *max, *lower, *upper;
} bounds[] = {
    {"short", "-1", "2", "ffffffff", "02000000"},
    {"long", "1", "9223372036854775807", "0100000000000000", "ffffffffffffff7f"},
    {"integer", "1", "2147483648", "01000000", NULL},
    {"long", "5", "4", NULL, NULL},
    {"long", "null", "`many`", NULL, NULL},
    {"boolean", "true", "true", "01", "01"},
    {"date", "`1969-12-31`", "`1970-01-02`", "ffffffff", "01000000"},
    /* Writers cut to milliseconds: 1000 to 1999 microseconds, and -1999 to -1. */
    {"timestamp", "`1970-01-01T00:00:00.001Z`", "`1970-01-01T00:00:00.001Z`", "e803000000000000",
     "cf07000000000000"},
    {"timestamp_ntz", "`1969-12-31T23:59:59.999`", "`1969-12-31T23:59:59.999`", "31f8ffffffffffff",
     "ffffffffffffffff"},
    {"decimal(5,2)", "-1.29", "1.27", "ff7f", "7f"},
    /* Taken through a double: 10^20, less and more its 2^49th part. */
    {"decimal(38,0)", "1e20", "1e20", "056bc75e2d630d4a1d", "056bc75e2d6312b5e3"},
    {"decimal(3,0)", "-999", "1000", "fc19", NULL},
    /* NaN may lie above any maximum. */
    {"double", "1.0", "2.0", "000000000000f03f", NULL},
    {"double", "0.0", "0.0", "0000000000000080", NULL},
    {"float", "0.1", "`NaN`", "cdcccc3d", NULL},
    {"double", "`NaN`", "`NaN`", NULL, NULL},
    {"double", "`-Infinity`", "1", NULL, NULL},
    /* Any string may have been cut. */
    {"string", "`ab`", "`ab`", "6162", "6163"},
    {"string", "``", "`aÿ`", NULL, "62"},
    {"string", "`é`", "`é\uFFFD`", "c3a9", "c3aa"},
    {"string", "`a`", "`\U0010FFFF`", "61", NULL},
    {"string", "`a`", "`\uD7FF`", "61", NULL},
    {"binary", "`a`", "`b`", NULL, NULL},
};

START_TEST(gives_safe_bounds)
{
    CLEANUP(subject_done) struct subject subject = subject_of_type(bounds[_i].type, false);
    struct iceberg_metrics metrics = describe_bounds(&subject, bounds[_i].min, bounds[_i].max);

    assert_bytes(metrics.lower, bounds[_i].lower);
    assert_bytes(metrics.upper, bounds[_i].upper);
}
END_TEST

START_TEST(bounds_hold_a_string_wherever_it_was_cut)
{
    static const char *const letters[] = {"a", "~",      "\x7f",   "é",          "ÿ",
                                          "€", "\uD7FF", "\uFFFD", "\U0001F600", "\U0010FFFF"};
    static const char *const endings[] = {"", "\x7f", "\uFFFD", "\U0010FFFF"};
    CLEANUP(subject_done) struct subject subject = subject_of_type("string", false);
    struct data_type type = {.kind = TYPE_STRING};
    uint64_t seed = 9;
    size_t upper_count = 0;

    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(buf_done) struct buf text = {0};
        size_t kept = 1 + roll(&seed, 40), cut = 0;

        for (size_t i = 0, count = kept + roll(&seed, 3); i < count; i++) {
            buf_puts(&text, letters[roll(&seed, ARRAY_LEN(letters))]);
            cut = i < kept ? text.length : cut;
        }

        CLEANUP(freep) char *min = xasprintf("`%.*s`", (int)cut, text.data);
        CLEANUP(freep)
        char *max =
            xasprintf("`%.*s%s`", (int)cut, text.data, endings[roll(&seed, ARRAY_LEN(endings))]);
        struct iceberg_metrics metrics = describe_bounds(&subject, min, max);
        struct iceberg_value value = {.bytes = span_of_buf(&text)};
        struct span lower = metrics.lower.bytes, upper = metrics.upper.bytes;

        ck_assert(!lower.data || (utf8_valid(lower.data, lower.length) &&
                                  iceberg_value_compare(type, &metrics.lower, &value) <= 0));
        ck_assert(!upper.data || (utf8_valid(upper.data, upper.length) &&
                                  iceberg_value_compare(type, &metrics.upper, &value) >= 0));
        upper_count += upper.data != NULL;
    }
    ck_assert_uint_gt(upper_count, ROUNDS * 9 / 10);
}
END_TEST

START_TEST(finds_statistics_by_physical_name)
{
    CLEANUP(subject_done)
    struct subject subject = subject_of((struct sketch){
        .fields = "s=p#1:struct{x=q#2:integer} some=r#3:long all=t#4:long a=u#5:array{e:long} "
                  "c=v#6:string",
        .partitions = "['c']",
        .mode = "name",
    });
    const struct iceberg_data_file *file = &subject.file;
    struct error err;

    /* A count of nulls that is neither none nor all may be stale where bounds are wide. */
    assert_ok(describe(&subject,
                       "'partitionValues':{'v':'z'},'stats':'{`numRecords`:3,`tightBounds`:false,"
                       "`minValues`:{`p`:{`q`:7},`some`:1},`nullCount`:{`r`:2,`t`:3,`u`:3}}'",
                       &err));
    assert_bytes(file->partition[0], "7a");
    ck_assert_int_eq(file->record_count, 3);
    ck_assert_uint_eq(file->metrics_count, 2);
    ck_assert(file->metrics[0].field_id == 2 && file->metrics[0].null_count == -1);
    assert_bytes(file->metrics[0].lower, "07000000");
    assert_bytes(file->metrics[0].upper, NULL);
    ck_assert(file->metrics[1].field_id == 4 && file->metrics[1].null_count == 3);

    assert_ok(describe(&subject, "'partitionValues':{}", &err));
    assert_bytes(file->partition[0], NULL);
    ck_assert_uint_eq(file->metrics_count, 0);
}
END_TEST

START_TEST(refuses_a_deletion_vector)
{
    CLEANUP(subject_done) struct subject subject = subject_of_type("long", false);
    struct error err;

    assert_fails(describe(&subject,
                          "'deletionVector':{'storageType':'i','pathOrInlineDv':'00000',"
                          "'sizeInBytes':4,'cardinality':1}",
                          &err),
                 ERR_UNSUPPORTED_FEATURE,
                 "file 'a.parquet': a deletion vector hides rows that Iceberg readers would "
                 "return; run `deltactl purge`");
}
END_TEST

START_TEST(refuses_int96_times_beyond_nanoseconds)
{
    CLEANUP(subject_done) struct subject subject = subject_of_type("timestamp", false);
    struct error err;

    subject.has_int96 = true;
    describe_bounds(&subject, "`1677-09-22T00:00:00Z`", "`2262-04-11T00:00:00Z`");
    describe_bounds(&subject, "null", "null");
    assert_fails(describe(&subject, "'stats':'{`minValues`:{`c`:`1677-09-21T00:00:00Z`}}'", &err),
                 ERR_UNSUPPORTED_FEATURE, "file 'a.parquet': column 'c' holds an INT96 time");
    assert_fails(describe(&subject, "'stats':'{`maxValues`:{`c`:`2262-04-12T00:00:00Z`}}'", &err),
                 ERR_UNSUPPORTED_FEATURE, "deltactl optimize");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, refuses_int96_times_beyond_nanoseconds);
    tcase_add_loop_test(tests, spells_a_partition_value, 0, ARRAY_LEN(partitions));
    tcase_add_loop_test(tests, refuses_a_partition_value_of_another_type, 0,
                        ARRAY_LEN(bad_partitions));
    tcase_add_loop_test(tests, orders_partition_values, 0, ARRAY_LEN(ordered));
    tcase_add_test(tests, knows_a_partition_of_nan);
    tcase_add_loop_test(tests, gives_safe_bounds, 0, ARRAY_LEN(bounds));
    tcase_add_test(tests, bounds_hold_a_string_wherever_it_was_cut);
    tcase_add_test(tests, finds_statistics_by_physical_name);
    tcase_add_test(tests, refuses_a_deletion_vector);
}
