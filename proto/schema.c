#include "proto/schema.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wctype.h>

#include "lib/text.h"
#include "proto/scan.h"

#define INTEGER_DIGITS 10
#define LONG_DIGITS 20

const struct type_part type_parts[TYPE_PART_COUNT] = {
    [PART_ELEMENT] = {TYPE_ARRAY, "elementType", "containsNull", "element"},
    [PART_KEY] = {TYPE_MAP, "keyType", NULL, "key"},
    [PART_VALUE] = {TYPE_MAP, "valueType", "valueContainsNull", "value"},
};

#define PART_POSITIONS 256
#define DERIVING_COLUMN_IDS (1 << 21)

int64_t part_position(int64_t outer_position, size_t part)
{
    return MIN(2 * outer_position + (part == PART_VALUE), PART_POSITIONS);
}

int32_t derived_part_id(int64_t column_id, int64_t position)
{
    if (column_id < 0 || column_id >= DERIVING_COLUMN_IDS || position >= PART_POSITIONS)
        return 0;
    return (int32_t)(DERIVED_PART_ID_FIRST + column_id * PART_POSITIONS + position);
}

static const char *const type_names[] = {
    [TYPE_BYTE] = "byte",
    [TYPE_SHORT] = "short",
    [TYPE_INTEGER] = "integer",
    [TYPE_LONG] = "long",
    [TYPE_FLOAT] = "float",
    [TYPE_DOUBLE] = "double",
    [TYPE_STRING] = "string",
    [TYPE_BINARY] = "binary",
    [TYPE_BOOLEAN] = "boolean",
    [TYPE_DATE] = "date",
    [TYPE_TIMESTAMP] = "timestamp",
    [TYPE_TIMESTAMP_NTZ] = "timestamp_ntz",
    [TYPE_VARIANT] = "variant",
    [TYPE_VOID] = "void",
    [TYPE_STRUCT] = "struct",
    [TYPE_ARRAY] = "array",
    [TYPE_MAP] = "map",
};

/* Reads a count of digits, then `closer`. Gives -1 if that is not what comes. */
static int take_digit_count(const char **at, char closer)
{
    char *end = NULL;

    *at += strspn(*at, " ");
    if (!isdigit((unsigned char)**at))
        return -1;
    long count = strtol(*at, &end, 10);
    end += strspn(end, " ");
    if (*end != closer || count > DECIMAL_DIGITS_MAX)
        return -1;
    *at = end + 1;
    return (int)count;
}

struct data_type data_type_of(const json_t *type)
{
    bool nested = json_is_object(type);
    const char *name = nested ? json_get_text(type, "type") : json_string_value(type);

    if (!name)
        return (struct data_type){0};
    for (size_t kind = 0; kind < ARRAY_LEN(type_names); kind++)
        if (text_equal(name, type_names[kind]) && nested == (kind >= TYPE_STRUCT))
            return (struct data_type){.kind = (enum type_kind)kind};

    const char *at = nested ? NULL : text_after(name, "decimal(");
    int precision = at ? take_digit_count(&at, ',') : -1;
    int scale = precision > 0 ? take_digit_count(&at, ')') : -1;
    if (scale < 0 || scale > precision || *at != '\0')
        return (struct data_type){0};
    return (struct data_type){TYPE_DECIMAL, precision, scale};
}

bool data_type_widens(struct data_type from, struct data_type to)
{
    if (type_is_integer(from.kind)) {
        if (type_is_integer(to.kind))
            return to.kind > from.kind;
        if (to.kind == TYPE_DOUBLE)
            return from.kind != TYPE_LONG;
        from = (struct data_type){TYPE_DECIMAL,
                                  from.kind == TYPE_LONG ? LONG_DIGITS : INTEGER_DIGITS, 0};
    }
    if (from.kind == TYPE_DECIMAL && to.kind == TYPE_DECIMAL)
        return to.scale >= from.scale && to.precision - to.scale >= from.precision - from.scale;
    return (from.kind == TYPE_FLOAT && to.kind == TYPE_DOUBLE) ||
           (from.kind == TYPE_DATE && to.kind == TYPE_TIMESTAMP_NTZ);
}

bool data_type_equal(struct data_type a, struct data_type b)
{
    return a.kind == b.kind && a.precision == b.precision && a.scale == b.scale;
}

struct type_text data_type_text(struct data_type type)
{
    struct type_text text;

    if (type.kind == TYPE_DECIMAL)
        snprintf(text.text, sizeof(text.text), "decimal(%d,%d)", type.precision, type.scale);
    else
        snprintf(text.text, sizeof(text.text), "%s",
                 type.kind == TYPE_UNKNOWN ? "an unknown type" : type_names[type.kind]);
    return text;
}

static locale_t unicode_locale;

static void open_unicode_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Steps over one character, and gives it in lower case. */
static wint_t take_folded(const char **text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned char lead = (unsigned char)*(*text)++;
    int following = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    wint_t point = lead & (0x3FU >> following);

    if (following == 0)
        return (wint_t)tolower(lead);
    for (; following > 0 && **text; following--)
        point = point << 6 | ((unsigned char)*(*text)++ & 0x3FU);
    pthread_once(&once, open_unicode_locale);
    return unicode_locale ? towlower_l(point, unicode_locale) : point;
}

char *name_fold_case(const char *name)
{
    struct buf folded = {0};
    char bytes[UTF8_BYTES_MAX];

    while (*name)
        buf_append(&folded, bytes, (size_t)(utf8_put(bytes, take_folded(&name)) - bytes));
    return buf_take(&folded);
}

static bool equal_but_for_case(const char *a, const char *b)
{
    while (*a && *b)
        if (take_folded(&a) != take_folded(&b))
            return false;
    return *a == *b;
}

const char *field_name(const json_t *field)
{
    const char *name = json_get_text(field, "name");

    return name ? name : "";
}

json_t *field_metadata(const json_t *field, const char *key)
{
    return json_object_get(json_object_get(field, "metadata"), key);
}

const char *field_physical_name(const json_t *field, enum column_mapping mapping)
{
    const char *name = json_string_value(field_metadata(field, COLUMN_PHYSICAL_NAME));

    return mapping != MAPPING_NONE && name ? name : field_name(field);
}

unsigned field_features(const json_t *field)
{
    unsigned features = 0;

    if (field_metadata(field, "delta.invariants"))
        features |= FEATURE_INVARIANTS;
    if (field_metadata(field, "delta.generationExpression"))
        features |= FEATURE_GENERATED_COLUMNS;
    if (field_metadata(field, "delta.identity.start") ||
        field_metadata(field, "delta.identity.step"))
        features |= FEATURE_IDENTITY_COLUMNS;
    if (field_metadata(field, "CURRENT_DEFAULT"))
        features |= FEATURE_COLUMN_DEFAULTS;
    if (json_array_size(field_metadata(field, COLUMN_TYPE_CHANGES)) > 0)
        features |= FEATURE_TYPE_WIDENING;
    return features;
}

json_t *struct_field(const json_t *type, const char *name)
{
    const json_t *fields = json_object_get(type, "fields");
    json_t *field = NULL;
    size_t i = 0;

    json_array_foreach (fields, i, field)
        if (strcmp(field_name(field), name) == 0)
            return field;
    json_array_foreach (fields, i, field)
        if (equal_but_for_case(field_name(field), name))
            return field;
    return NULL;
}

int schema_each_field(const json_t *type, int (*visit)(json_t *field, void *context), void *context)
{
    enum type_kind kind = data_type_of(type).kind;
    json_t *field = NULL;
    size_t i = 0;

    if (kind == TYPE_STRUCT)
        json_array_foreach (json_object_get(type, "fields"), i, field)
            if (visit(field, context) < 0 ||
                schema_each_field(json_object_get(field, "type"), visit, context) < 0)
                return -1;
    for (i = 0; i < TYPE_PART_COUNT; i++)
        if (type_parts[i].container == kind &&
            schema_each_field(json_object_get(type, type_parts[i].type_key), visit, context) < 0)
            return -1;
    return 0;
}

static void gather_traits(const json_t *type, bool in_collection, struct schema_traits *traits)
{
    enum type_kind kind = data_type_of(type).kind;
    json_t *fields = json_object_get(type, "fields");
    json_t *field = NULL;
    size_t voids = 0;
    size_t i = 0;

    if (kind == TYPE_TIMESTAMP_NTZ)
        traits->features |= FEATURE_TIMESTAMP_NTZ;
    if (kind == TYPE_VARIANT)
        traits->features |= FEATURE_VARIANT;
    json_array_foreach (fields, i, field) {
        traits->features |= field_features(field);
        traits->has_not_null |= json_is_false(json_object_get(field, "nullable"));
        voids += data_type_of(json_object_get(field, "type")).kind == TYPE_VOID;
        gather_traits(json_object_get(field, "type"), in_collection, traits);
    }
    if ((kind == TYPE_VOID && in_collection) || (voids > 0 && voids == json_array_size(fields)))
        traits->has_unwritable_void = true;
    for (i = 0; i < TYPE_PART_COUNT; i++)
        if (type_parts[i].container == kind)
            gather_traits(json_object_get(type, type_parts[i].type_key), true, traits);
}

struct schema_traits schema_traits(const json_t *schema)
{
    struct schema_traits traits = {0};

    gather_traits(schema, false, &traits);
    return traits;
}
