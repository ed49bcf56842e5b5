/* The jobs' files, in the folder `jobs` of the data directory. Calls that touch the disk block. */
#pragma once

#include "lib/error.h"
#include "lib/map.h"

/* The caller frees these. */
char *scratch_path(const char *data_dir, const char *id);
char *result_path(const char *data_dir, const char *id);

/* Makes the folders, and clears them of all but the results of the keys of `kept_ids`. */
int folders_prepare(const char *data_dir, const struct map *kept_ids, struct error *err);

/* Removes a file, or a folder with all that it holds. A failure is logged. */
void remove_tree(const char *path);
