/* A table's schema, held as the JSON tree that `schemaString` spells. */
#pragma once

#include "proto/properties.h"

/* A struct takes three levels of JSON, and delta-rs reads no more than 128. */
#define SCHEMA_DEPTH_MAX 40
#define DECIMAL_DIGITS_MAX 38
/* Of a decimal that Parquet stores in such an integer. */
#define INT32_DIGITS_MAX 9
#define INT64_DIGITS_MAX 18

#define COLUMN_ID "delta.columnMapping.id"
#define COLUMN_NESTED_IDS "delta.columnMapping.nested.ids"
#define COLUMN_PHYSICAL_NAME "delta.columnMapping.physicalName"
#define COLUMN_TYPE_CHANGES "delta.typeChanges"
/* Where Spark keeps a type such as `array<varchar(5)>`, which the schema calls strings. */
#define COLUMN_DECLARED_TYPE "__CHAR_VARCHAR_TYPE_STRING"

/* The integers are in order of width. */
enum type_kind {
    TYPE_UNKNOWN,
    TYPE_BYTE,
    TYPE_SHORT,
    TYPE_INTEGER,
    TYPE_LONG,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,
    TYPE_STRING,
    TYPE_BINARY,
    TYPE_BOOLEAN,
    TYPE_DATE,
    TYPE_TIMESTAMP,
    TYPE_TIMESTAMP_NTZ,
    TYPE_VARIANT,
    TYPE_VOID,
    TYPE_STRUCT,
    TYPE_ARRAY,
    TYPE_MAP,
};

struct data_type {
    enum type_kind kind;
    int precision, scale; /* of a decimal */
};

struct type_text {
    char text[40];
};

struct data_type data_type_of(const json_t *type);
/* As a schema spells it; a nested type without its parts. */
struct type_text data_type_text(struct data_type type);
bool data_type_equal(struct data_type a, struct data_type b);
/* Whether the feature typeWidening allows the change between two different types. */
bool data_type_widens(struct data_type from, struct data_type to);

static inline bool type_is_integer(enum type_kind kind)
{
    return kind >= TYPE_BYTE && kind <= TYPE_LONG;
}

/* The types inside an array or a map. */
struct type_part {
    enum type_kind container;
    const char *type_key;
    const char *nullable_key; /* NULL for a map's key */
    const char *name;         /* in a field path */
};

enum {
    PART_ELEMENT,
    PART_KEY,
    PART_VALUE,
    TYPE_PART_COUNT
};

extern const struct type_part type_parts[TYPE_PART_COUNT];

/* Column mapping gives the parts of a field no ids unless it lists COLUMN_NESTED_IDS, but Iceberg
 * readers need them. So they follow from the field's id and the part's position, which counts as in
 * a binary heap. Data files hold these ids: the rule must never change. */
#define DERIVED_PART_ID_FIRST (1 << 30)
#define PART_POSITION_FIELD 1

int64_t part_position(int64_t outer_position, size_t part);
/* 0 if the field's id is too high, or the part lies too deep. */
int32_t derived_part_id(int64_t column_id, int64_t position);

/* A new text: `name`, which is valid UTF-8, in lower case. */
char *name_fold_case(const char *name);

/* These take a struct's field, whatever an engine wrote there. A missing name is "". */
const char *field_name(const json_t *field);
const char *field_physical_name(const json_t *field, enum column_mapping mapping);
json_t *field_metadata(const json_t *field, const char *key);
/* The features that the field's metadata puts to use. */
unsigned field_features(const json_t *field);
/* The struct's field with this name, preferring the same case, or NULL. See field_index.h. */
json_t *struct_field(const json_t *type, const char *name);

/* Calls `visit` on every field at any depth, parents first, until one call fails. */
int schema_each_field(const json_t *type, int (*visit)(json_t *field, void *context),
                      void *context);

struct schema_traits {
    unsigned features; /* that its types and column metadata put to use */
    bool has_not_null;
    bool has_unwritable_void; /* in a place where no data file can leave it out */
};

struct schema_traits schema_traits(const json_t *schema);
