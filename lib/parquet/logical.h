/* Turns the two generations of type annotations into one `struct parquet_logical`, and back. */
#pragma once

#include "lib/parquet/thrift_out.h"

#define CONVERTED_TYPE_NONE (-1)

/* What a schema element says, which may be redundant or unfit. */
struct annotations {
    struct parquet_logical logical;
    int32_t converted_type;
    int32_t precision, scale; /* of a converted DECIMAL */
};

/* Reads the fields of a LogicalType. */
struct parquet_logical logical_parse(struct thrift *in);

/* `node` has its physical type, and its parent is resolved. */
struct parquet_logical logical_resolve(const struct annotations *annotations,
                                       const struct parquet_node *node);

/* Whether the node's physical type can carry the annotation. */
bool logical_fits(const struct parquet_logical *logical, const struct parquet_node *node);

/* CONVERTED_TYPE_NONE if there is none. */
int32_t logical_converted_type(const struct parquet_logical *logical);
/* Writes a LogicalType as field `id`, if the annotation has one. */
void logical_put(struct thrift_out *out, int id, const struct parquet_logical *logical);
