/* Files that the user names. A path of NULL or "-" is standard input. */
#pragma once

#include "lib/json.h"

#define INPUT_BYTES_MAX (1024 * MIB)

/* Reads the bytes as they are. */
int input_read(const char *path, struct buf *content, struct error *err);
/* The content after any byte order mark. */
const char *input_text(const struct buf *content);

/* Reads one or more JSON objects or arrays, with any white space between them, into an array that
 * the caller releases. */
int input_read_json(const char *path, json_t **ret_values, struct error *err);
