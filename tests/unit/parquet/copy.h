/* Puts what the reader gives through the writer. */
#pragma once

#include "lib/parquet/writer.h"

/* Writes the file to `path`, with every `merged` row groups as one. */
int copy_file(const struct parquet_file *file, const char *path,
              struct parquet_writer_options options, size_t merged, struct error *err);
