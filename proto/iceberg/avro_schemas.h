/* The Avro schemas of manifests and manifest lists, with Iceberg's field ids. Each is a new JSON
 * string. manifest.c writes the fields in this order. */
#pragma once

#include "proto/iceberg/mapping.h"

json_t *iceberg_entry_schema(const struct iceberg_mapping *mapping);
json_t *iceberg_list_schema(void);

/* The size of the Avro `fixed` that holds a decimal. */
size_t iceberg_decimal_bytes(int precision);

/* A new string with the text of `value`, which it releases. */
json_t *json_quote_new(json_t *value);
