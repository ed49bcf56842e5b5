/* Writes a bin's rows clustered by the rewrite's columns, in bounded memory. */
#pragma once

#include "daemon/maintenance/data/data_file.h"
#include "daemon/maintenance/optimize/bin.h"
#include "proto/data/row_digest.h"

/* Adds files of about the target size to `output`, and the bodies of their add actions to the array
 * `adds`. `input`, a new digest of rows in any order, gets the rows as they were read. The columns
 * to cluster by are a data file's, outside any array or map. The rows wait on the local disk. */
int zorder_write(const struct rewrite *rewrite, const struct bin *bin, struct allowance allowance,
                 struct row_digest *input, struct data_output *output, json_t *adds,
                 struct error *err);
