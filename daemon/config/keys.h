/* What sections.c reads a file by: the kinds of section, their keys, and rules between those. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/ini_file.h"

enum value_type {
    VALUE_ADDRESSING,
    VALUE_BOOLEAN,
    VALUE_COMMAND,
    VALUE_COUNT,
    VALUE_DURATION,
    VALUE_ENDPOINT,
    VALUE_GRANTS,
    VALUE_LISTEN_ADDRESS,
    VALUE_LOCATION,
    VALUE_LOG_FORMAT,
    VALUE_NAMES,
    VALUE_OPTIMIZER,
    VALUE_PATH,
    VALUE_PERCENT,
    VALUE_PERIOD,
    VALUE_READABLE_FILE,
    VALUE_SECRET,
    VALUE_SECRET_FILE, /* fills the same member as the key without `_file` */
    VALUE_SIZE,
    VALUE_TABLE_PATTERNS,
    VALUE_TOKEN, /* goes into a header as it is */
    VALUE_WINDOW,
};

/* A table of them ends with a NULL name. */
struct key {
    const char *name;
    enum {
        KEY_OPTIONAL,
        KEY_REQUIRED
    } need;
    enum value_type type;
    size_t offset; /* in the section's record */
};

/* The section being read. */
struct section_reader {
    const struct ini_file *file;
    const struct ini_section *section;
    struct config *config;
};

struct section_kind {
    const char *name;
    const struct key *keys;
    /* Adds a named section's record. Without it the section has no name and fills the config. */
    void *(*add)(struct config *config, const char *name);
    /* The rules between keys, once all are read; may be NULL. */
    int (*check)(const struct section_reader *reader, const void *record, struct error *err);
};

/* Ends with a NULL name. */
extern const struct section_kind section_kinds[];

/* Fails with a message about one line of the file. */
#define refuse(reader, line, err, ...)                     \
    (error_format(err, ERR_INVALID_ARGUMENT, __VA_ARGS__), \
     ini_file_blame((reader)->file, line, err))

/* The first line that sets `key`, or 0. */
unsigned line_of(const struct ini_section *section, const char *key);
