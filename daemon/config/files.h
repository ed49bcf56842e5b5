/* Files that the configuration names: certificates, keys and secrets. A relative name is looked for
 * in $CREDENTIALS_DIRECTORY, then in the folder of the file `beside`. */
#pragma once

#include "lib/error.h"

#define SECRET_FILE_BYTES_MAX (16 * KIB)

/* Replaces *path with the absolute path of a file that can be read. */
int file_find_readable(const char *name, const char *beside, char **path, struct error *err);

/* The file's one line, without the white space around it. An error quotes none of its text, and
 * `name` only if there is such a file: it may be the secret itself, under the wrong key. */
int file_read_secret(const char *name, const char *beside, char **ret_secret, struct error *err);
