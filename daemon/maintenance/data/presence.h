/* Finds out which of many files the store has. Calls block. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "proto/action.h"
#include "proto/path.h"

#define SIZE_UNKNOWN (-1)

enum presence_state {
    FILE_MISSING,
    FILE_PRESENT,
    FILE_UNCHECKED, /* outside the task's store */
};

struct sought_file {
    char *key; /* as in proto/path.h */
    bool foreign;
    int64_t size; /* as the log has it, or SIZE_UNKNOWN */

    /* Set by presence_check(). */
    enum presence_state state;
    int64_t stored_size; /* this and the time only if it is present */
    int64_t modified_ms; /* it may be in whole seconds */
};

/* `{0}` is an empty one. */
struct presence {
    struct sought_file *files;
    size_t count;
    size_t capacity;
};

/* Copies the key. */
void presence_add(struct presence *presence, struct file_key key, int64_t size);
/* Adds the data file of an add or cdc action, and its deletion vector's file. Fails with
 * ERR_CORRUPT_LOG for a vector that cannot be decoded. */
int presence_add_action(struct presence *presence, const char *table, const struct action *action,
                        struct error *err);

/* Sorts the files, drops repeats and sets each one's state. It lists the table or asks for each
 * file, whichever takes fewer round trips. */
int presence_check(const struct task *task, struct presence *presence, struct error *err);

/* After presence_check(). NULL for a key that was not added. */
const struct sought_file *presence_find(const struct presence *presence, struct file_key key);

void presence_done(struct presence *presence);
