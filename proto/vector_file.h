/* Finds the file that holds a deletion vector. */
#pragma once

#include "proto/action.h"
#include "proto/path.h"

/* A relative vector's place is a folder, then a UUID in this many characters of Z85. */
#define VECTOR_UUID_LENGTH 20

/* Sets the key of the file of the action's deletion vector; false if it has none, or an inline one.
 * The key lasts as long as `scratch` and the action do.
 *
 * For a descriptor that cannot be decoded it is true with an empty key, which no file has: the
 * vector is in some file, and nobody can tell which. */
bool vector_file_key(const char *table, const struct action *action, struct buf *scratch,
                     struct file_key *ret_key);
