/* Chooses, from a listing of `_delta_log`, the files that make up a version. */
#pragma once

#include "lib/buf.h"
#include "proto/log_name.h"

#define NO_VERSION (-1)
#define NO_STAMP INT64_MIN

struct log_file {
    struct log_name name;
    char *text; /* the name as listed; NULL for a commit */
    int64_t size;
    int64_t modified_ms;
    uint64_t etag_hash;
};

/* Commits, checkpoints and compactions, in the order of their names. `{0}` is an empty list. */
struct log_files {
    struct log_file *items;
    size_t count;
    size_t capacity;
};

/* Copies the file, with its `text` unless it is a commit. */
void log_files_add(struct log_files *files, const struct log_file *file);
void log_files_done(struct log_files *files);

/* The file that dates `version`: its commit, else a checkpoint. NULL if there is neither. */
const struct log_file *log_files_find(const struct log_files *files, int64_t version);
/* The newest version with a commit or a checkpoint, or NO_VERSION. */
int64_t log_files_newest(const struct log_files *files);
/* The oldest of the commits that lead up to `last` without a gap; `last` + 1 if it has none. */
int64_t log_files_first_commit(const struct log_files *files, int64_t last);
/* The oldest version from which every later one can be built, or NO_VERSION. */
int64_t log_files_oldest(const struct log_files *files);

/* Some files of a listing. `{0}` is an empty choice. */
struct log_choice {
    const struct log_file **items;
    size_t count;
    size_t capacity;
};

void log_choice_done(struct log_choice *choice);

/* Sets `parts` to a checkpoint of at most `version` that has all its parts, none of them empty.
 * Start with *cursor = 0; each call gives the next older one, and false when there is none. */
bool segment_next_checkpoint(const struct log_files *files, int64_t version, size_t *cursor,
                             struct log_choice *parts);
/* The version of the first that it would give, or NO_VERSION. */
int64_t segment_newest_checkpoint(const struct log_files *files, int64_t version);

/* Sets `steps` to the commits, or if allowed the compactions in their place, that lead from version
 * `from` (NO_VERSION for nothing) to `to`. Returns the first version missing, or NO_VERSION. */
int64_t segment_steps(const struct log_files *files, int64_t from, int64_t to, bool compactions,
                      struct log_choice *steps);

/* The version that a `_last_checkpoint` file names, or NO_VERSION. It is only ever a hint. */
int64_t last_checkpoint_version(const char *data, size_t length);

/* The in-commit timestamp in a commit's first bytes, or NO_STAMP. */
int64_t commit_stamp_ms(const char *data, size_t length);
