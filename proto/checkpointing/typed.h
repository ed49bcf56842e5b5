/* Turns single values of the log's JSON into Parquet's: the reverse of scalar_json.h. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/predicate/value.h"
#include "proto/scalar_json.h"

/* Whether a leaf can hold the type. */
bool typed_has_column(struct data_type type);
/* As leaf_describe(), but every long decimal has 16 bytes. */
void typed_describe(struct data_type type, struct parquet_node *leaf);
/* Whether the leaf's values are `struct parquet_bytes`. */
bool typed_is_bytes(struct data_type type);

/* Appends the plain bytes of the value that `text` spells, without quotes or escapes. Returns
 * false, having written nothing, if it spells none. A bound that its writer may have cut or rounded
 * is moved outwards to where it is sure to hold. */
bool typed_write(const struct domain *domain, enum scalar_use use, struct span text,
                 struct buf *out);
