/* The files of a storage's mirror: a line with the format and the count, then a record a line. Each
 * has a new name and is never changed, so a PUT that lands late overwrites nothing. Calls block. */
#pragma once

#include "daemon/mirror/record.h"
#include "daemon/storage/storage.h"

/* The caller frees it. */
char *mirror_file_url(const struct storage *storage, const char *name);

int mirror_files_list(const struct storage *storage, struct text_list *names, struct error *err);

/* Adds the new file's name to `names`. */
int mirror_file_write(const struct storage *storage, const json_t *records, struct text_list *names,
                      struct error *err);

/* Appends the file's records to `records`. With ERR_MIRROR_DAMAGED, those that could be read. */
int mirror_file_read(const struct storage *storage, const char *name, json_t *records,
                     struct error *err);
