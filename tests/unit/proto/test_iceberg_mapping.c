/* Field ids, the name mapping, and the data files that it admits. */
#include "tests/unit/proto/iceberg_fixture.h"

#define MAPPING CLEANUP(iceberg_mapping_freep) struct iceberg_mapping *
#define SKETCH(...) ((struct sketch){.fields = __VA_ARGS__})

/* Appends `name|other#id{...}` for each entry, with `?` for the id of one that the table lacks. */
static void write_names(const json_t *entries, struct buf *out)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *names = json_object_get(entry, "names");
        const json_t *fields = json_object_get(entry, "fields");
        json_int_t id = json_integer_value(json_object_get(entry, "field-id"));

        ck_assert_uint_eq(json_object_size(entry), fields ? 3 : 2);
        buf_puts(out, i ? " " : "");
        for (size_t n = 0; n < json_array_size(names); n++)
            buf_printf(out, "%s%s", n ? "|" : "", json_string_value(json_array_get(names, n)));
        if (id >= DERIVED_PART_ID_FIRST / 2 && id < DERIVED_PART_ID_FIRST)
            buf_puts(out, "#?");
        else
            buf_printf(out, "#%lld", id);
        buf_puts(out, fields ? "{" : "");
        write_names(fields, out);
        buf_puts(out, fields ? "}" : "");
    }
}

static void assert_names(const struct iceberg_mapping *mapping, const char *wanted)
{
    json_auto_t *names = iceberg_mapping_names(mapping);
    CLEANUP(buf_done) struct buf text = {0};

    write_names(names, &text);
    ck_assert_str_eq(buf_text(&text), wanted);
}

static void assert_json(const json_t *value, const char *wanted)
{
    json_auto_t *parsed = parse_json(wanted);
    CLEANUP(freep) char *text = json_dumps(value, JSON_ENCODE_ANY);

    ck_assert_msg(json_equal(value, parsed), "%s is not %s", text, wanted);
}

static const char *const primitives[][2] = {
    {"c:byte", "'int'"},
    {"c:short", "'int'"},
    {"c:integer", "'int'"},
    {"c:long", "'long'"},
    {"c:float", "'float'"},
    {"c:double", "'double'"},
    {"c:decimal(38,2)", "'decimal(38, 2)'"},
    {"c:string", "'string'"},
    {"c:binary", "'binary'"},
    {"c:boolean", "'boolean'"},
    {"c:date", "'date'"},
    {"c:timestamp", "'timestamptz'"},
    {"c:timestamp_ntz", "'timestamp'"},
};

START_TEST(names_each_primitive_type)
{
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping, SKETCH(primitives[_i][0]), &err));
    const json_t *field = json_array_get(json_object_get(mapping->schema, "fields"), 0);
    assert_json(json_object_get(field, "type"), primitives[_i][1]);
}
END_TEST

START_TEST(numbers_nested_fields)
{
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping,
                    SKETCH("id!:long m:map{k:string v:array{e:struct{x!:date}}} part!:byte",
                           .partitions = "['part']"),
                    &err));
    assert_json(mapping->schema,
                "{'type':'struct','fields':[{'id':1,'name':'id','required':true,'type':'long'},"
                "{'id':2,'name':'m','required':false,'type':{'type':'map','key-id':3,"
                "'key':'string','value-id':4,'value-required':false,'value':{'type':'list',"
                "'element-id':5,'element-required':false,'element':{'type':'struct','fields':["
                "{'id':6,'name':'x','required':false,'type':'date'}]}}}},"
                "{'id':7,'name':'part','required':false,'type':'int'}]}");
    assert_names(mapping, "id#1 m#2{key#3 value#4{element#5{x#6}}} part#?");
    assert_json(mapping->partition_spec,
                "[{'name':'part','transform':'identity','source-id':7,'field-id':1000}]");
    ck_assert_int_eq(mapping->partition_fields[0].type.kind, TYPE_INTEGER);
    ck_assert_int_eq(iceberg_mapping_last_column_id(mapping), 7);
    ck_assert(!mapping->keeps_manifests);
}
END_TEST

/* Each follows the one before. */
static const struct {
    struct sketch table;
    const char *names;
    bool keeps_manifests;
} history[] = {
    {{.fields = "a:integer s:struct{x:long}"}, "a#1 s#2{x#3}", false},
    {{.fields = "b:date s:struct{y:long x:long} a:integer"}, "b#4 s#2{y#5 x#3} a#1", true},
    /* Files still have what is dropped. */
    {{.fields = "s:struct{x:long} a:integer"}, "s#2{x#3 y#5} a#1 b#4", true},
    {{.fields = "s:struct{x:long} A:integer"}, "s#2{x#3 y#5} A|a#1 b#4", true},
    {{.fields = "s:struct{x:long} a:integer b:date"}, "s#2{x#3} a#1 b#6", false},
    /* Bounds are written in the width of the type. */
    {{.fields = "s:struct{x:long} a:long b:date"}, "s#2{x#3} a#1 b#6", false},
    {{.fields = "s:struct{x:long} a:string b:date"}, "s#2{x#3} a#7 b#6", false},
    {{.fields = "a:string b:date", .partitions = "['b']"}, "a#7 b#?", false},
    {{.fields = "a:string b:date c:long", .partitions = "['b']"}, "a#7 b#? c#8", true},
    {{.fields = "a:string b:date c:long"}, "a#7 b#6 c#8", false},
    {{.fields = "a#1:string b#2:date", .partitions = "['b']", .mode = "name"}, "a#1 b#?", false},
    {{.fields = "z=a#1:string b#2:date", .partitions = "['b']", .mode = "name"}, "a#1 b#?", true},
    {{.fields = "z=p#3:long b#2:date", .partitions = "['b']", .mode = "name"}, "p#3 b#? a#1", true},
    {{.fields = "z=q#1:long b#2:date", .partitions = "['b']", .mode = "name"}, "q#1 b#?", false},
};

START_TEST(keeps_ids_as_the_schema_evolves)
{
    MAPPING mapping = NULL;
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(history); i++) {
        assert_ok(remap(&mapping, history[i].table, &err));
        assert_names(mapping, history[i].names);
        ck_assert_msg(mapping->keeps_manifests == history[i].keeps_manifests, "step %zu", i);
    }
}
END_TEST

START_TEST(takes_ids_from_column_mapping)
{
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping,
                    SKETCH("s=p#9:struct{x=q#4:long} listed=r#2:array{e#30:long} "
                           "m=t#1:map{k:string v:long}",
                           .mode = "id"),
                    &err));
    /* Data files hold the derived ids, so these numbers must stay. */
    assert_names(mapping, "p#9{q#4} r#2{element#30} t#1{key#1073742082 value#1073742083}");
}
END_TEST

START_TEST(ignores_a_state_that_makes_no_sense)
{
    static const char *const states[] = {
        "[]",
        "{'mode':0}",
        ("{'mode':0,'last-column-id':-4,'next-spare-id':536870912,'row':{'fields':[]},"
         "'stray-ids':{}}"),
    };
    MAPPING first = NULL;
    struct error err;

    assert_ok(remap(&first, SKETCH("a:long"), &err));
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        json_auto_t *state = parse_json(states[i]);
        MAPPING next = NULL;

        assert_ok(iceberg_mapping_new(first->config, state, &next, &err));
        assert_names(next, "a#1");
        ck_assert(!next->keeps_manifests);
    }
}
END_TEST

static const struct {
    struct sketch table;
    const char *message;
} refused_tables[] = {
    {{.fields = "s:struct{v:variant}"}, "'s.v' has the type variant, which Iceberg v2 lacks; drop"},
    {{.fields = "a:array{e:void}"}, "'a.element' has the type void"},
    {{.fields = "a:interval"}, "'a' has the type interval"},
    {{.fields = "a:long s:struct{}"}, "'s' has no fields, which Iceberg readers cannot show; add"},
    {{.fields = "a#1:long b#1:long", .mode = "name"}, "'b' has the id 1, which is taken"},
    {{.fields = "a#2147483647:long", .mode = "name"}, "out of Iceberg's range; copy the rows"},
    {{.fields = "a:long", .partitions = "['b']"}, "a partition column is not"},
    {{.fields = "a:long s:struct{x:long}", .partitions = "['s']"}, "a partition column is not"},
    {{.fields = "a:long", .feature = "hiddenRows"}, "drop the feature"},
};

START_TEST(refuses_a_table)
{
    MAPPING mapping = NULL;
    struct error err;

    assert_fails(remap(&mapping, refused_tables[_i].table, &err), ERR_UNSUPPORTED_FEATURE,
                 refused_tables[_i].message);
}
END_TEST

struct file_case {
    const char *table, *mode, *file;
    const char *outcome;
};

static const struct file_case admitted_files[] = {
    {"a:long b:double c:decimal(9,2) d:timestamp_ntz e:byte", NULL,
     "a:short b:float c:decimal(5,2) d:timestamp e:integer", "a#1 b#2 c#3 d#4 e#5"},
    {"a:long s:struct{x:long}", NULL, "A:long s:struct{X:long y:date} z:struct{w:long}",
     "a|A#1 s#2{x|X#3 y#?} z#?{w#?}"},
    {"a:long", NULL, "a#1:long other#7:long", "a#1 other#?"},
    {"a=p#3:long", "id", "elsewhere#3:long", "p|elsewhere#3"},
    {"a=a#3:array{e#4:long}", "name", "a:array{list*:struct{element:long}}", "a#3{element#4}"},
    /* The layouts of lists and maps that Parquet has had. */
    {"a:array{e:long}", NULL, "a:array{list*:struct{element:long}}", "a#1{element#2}"},
    {"a:array{e:long}", NULL, "a:array{bag*:struct{item:long}}", "a#1{element|item#2}"},
    {"a:array{e:long}", NULL, "a:array{array*:long}", "a#1{element|array#2}"},
    {"a:array{e:long}", NULL, "a*:long", "a#1{element|a#2}"},
    {"a:array{e:struct{x:long}}", NULL, "a:array{a_tuple*:struct{x:long}}",
     "a#1{element|a_tuple#2{x#3}}"},
    {"m:map{k:string v:long}", NULL, "m:map{map*:struct{keys:string values:long}}",
     "m#1{key|keys#2 value|values#3 map#?{key|keys#2 value|values#3}}"},
};

START_TEST(covers_the_names_in_a_file)
{
    const struct file_case *test = &admitted_files[_i];
    struct sketch table = {.fields = test->table, .mode = test->mode};
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping, table, &err));
    assert_ok(admit(mapping, test->file, &err));
    assert_names(mapping, test->outcome);

    /* The next export does not see the file again. */
    assert_ok(remap(&mapping, table, &err));
    ck_assert(mapping->keeps_manifests);
    assert_names(mapping, test->outcome);
}
END_TEST

static const struct file_case refused_files[] = {
    {"a:double", NULL, "a:integer", "holds integer, which Iceberg does not promote to double"},
    {"a:decimal(20,0)", NULL, "a:long", "holds long"},
    {"a:decimal(9,3)", NULL, "a:decimal(5,2)", "holds decimal(5,2)"},
    {"a:timestamp_ntz", NULL, "a:date", "holds date"},
    {"a:integer", NULL, "a:long", "holds long"},
    {"a:long", NULL, "a:time", "holds TIME"},
    {"s:struct{x:double}", NULL, "s:struct{x:long}", "column 's.x': the file holds long"},
    {"a:long b:long", NULL, "a#2:long b#1:long", "the field id 2 and the table 1"},
    {"a=p#3:long", "name", "p#4:long", "the field id 4 and the table 3"},
    {"a:long b:long", NULL, "a:long old#2:long", "the field id 2 of another column"},
    {"a#1:array{e:long}", "name", "a#1:array{list*:struct{element:long}}", "no field id"},
    {"a:long", NULL, "a:long A:long", "two fields have this name"},
    {"a#1:long b#2:long", "id", "b#1:long", "two fields have this name"},
};

START_TEST(refuses_a_file)
{
    const struct file_case *test = &refused_files[_i];
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping, SKETCH(test->table, .mode = test->mode), &err));
    assert_fails(admit(mapping, test->file, &err), ERR_UNSUPPORTED_FEATURE, test->outcome);
    assert_fails(admit(mapping, test->file, &err), ERR_UNSUPPORTED_FEATURE, "deltactl optimize");
}
END_TEST

START_TEST(judges_files_again_when_a_column_takes_a_name_or_id_of_theirs)
{
    static const char *const next[] = {"a:long b:long", "a:long other:long"};
    static const char *const file[] = {"a#1:long other#2:date", "a:long other:date"};
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping, SKETCH("a:long"), &err));
    assert_ok(admit(mapping, file[_i], &err));
    assert_ok(remap(&mapping, SKETCH(next[_i]), &err));
    ck_assert(!mapping->keeps_manifests);
    assert_fails(admit(mapping, file[_i], &err), ERR_UNSUPPORTED_FEATURE, "column 'other'");
}
END_TEST

START_TEST(judges_files_again_when_a_column_takes_the_name_that_they_give_another)
{
    MAPPING mapping = NULL;
    struct error err;

    assert_ok(remap(&mapping, SKETCH("a=p#1:long", .mode = "id"), &err));
    assert_ok(admit(mapping, "q#1:long", &err));
    assert_ok(remap(&mapping, SKETCH("a=p#1:long b=q#2:long", .mode = "id"), &err));
    ck_assert(!mapping->keeps_manifests);
    assert_names(mapping, "p#1 q#2");
    assert_fails(admit(mapping, "q#1:long", &err), ERR_UNSUPPORTED_FEATURE, "two fields");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, names_each_primitive_type, 0, ARRAY_LEN(primitives));
    tcase_add_test(tests, numbers_nested_fields);
    tcase_add_test(tests, keeps_ids_as_the_schema_evolves);
    tcase_add_test(tests, takes_ids_from_column_mapping);
    tcase_add_test(tests, ignores_a_state_that_makes_no_sense);
    tcase_add_loop_test(tests, refuses_a_table, 0, ARRAY_LEN(refused_tables));
    tcase_add_loop_test(tests, covers_the_names_in_a_file, 0, ARRAY_LEN(admitted_files));
    tcase_add_loop_test(tests, refuses_a_file, 0, ARRAY_LEN(refused_files));
    tcase_add_loop_test(tests, judges_files_again_when_a_column_takes_a_name_or_id_of_theirs, 0, 2);
    tcase_add_test(tests, judges_files_again_when_a_column_takes_the_name_that_they_give_another);
}
