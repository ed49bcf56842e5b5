/* Decodes a file's FileMetaData. */
#pragma once

#include "lib/parquet/bits.h"

/* Fills the fields of a zeroed `file` that describe its content. Some point into `footer`. */
int footer_parse(struct input footer, struct parquet_file *file, struct error *err);
/* Frees them, after a failure too. */
void footer_done(struct parquet_file *file);
