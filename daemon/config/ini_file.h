/* The syntax of the configuration file: sections of keys and values, each with its line. What they
 * mean is keys.c's business. */
#pragma once

#include <stdbool.h>

#include "lib/buf.h"
#include "lib/error.h"

#define INI_FILE_BYTES_MAX (16 * MIB)
#define INI_TITLE_BYTES_MAX 49

struct ini_entry {
    unsigned line;
    char *key;
    char *value;    /* without its quotes or comment */
    bool maybe_cut; /* a comment follows that could have been meant as part of the value */
};

/* `[kind]` or `[kind name]`. */
struct ini_section {
    unsigned line;
    char *kind;
    char *name; /* NULL if there is none */
    struct ini_entry *entries;
    size_t count;
    size_t capacity;
};

/* `{0}` is an empty one. Empty sections and repeats are kept, in the file's order. */
struct ini_file {
    const char *path; /* borrowed */
    struct ini_section *sections;
    size_t count;
    size_t capacity;
};

/* An error gives the line and none of its text. inih's options belong to the process: this sets
 * them and puts them back, so no other thread may use inih meanwhile. */
int ini_file_read(struct ini_file *file, const char *path, struct error *err);
void ini_file_done(struct ini_file *file);

/* Appends a whole file, which may have no NUL bytes. */
int ini_read_text(const char *path, struct buf *text, struct error *err);
/* Refuses a line that is not UTF-8, or has characters that an editor does not show. */
int ini_check_characters(const char *text, struct error *err);

/* Puts "path:line: " before the message, and gives -1. */
#define ini_file_blame(file, line, err) error_wrap(err, "%s:%u", (file)->path, line)
