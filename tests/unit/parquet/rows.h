/* Reassembles the rows of a Parquet file as JSON, to be compared with another reader's. */
#pragma once

#include <stdio.h>

#include "lib/parquet/parquet.h"

/* One line: a list with an object for each column. */
void print_columns(const struct parquet_file *file, FILE *out);

/* A line for each row. Structs are objects and maps are lists of pairs. Byte arrays are
 * hexadecimal, as are decimals, unscaled in 32 bytes. Floats are their bits, and INT96 is
 * microseconds. */
int print_rows(const struct parquet_file *file, FILE *out, struct error *err);
