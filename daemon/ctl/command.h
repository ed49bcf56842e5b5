/* A command is a `struct command` in the file of its subject, named in the list in main.c. The
 * parser and the help are both made from it. */
#pragma once

#include "daemon/ctl/client.h"
#include "lib/random.h"
#include "lib/text.h"

#define COMMAND_OPTIONS_MAX 8

struct command_option {
    const char *name;  /* without the dashes */
    const char *value; /* what the help calls its value; NULL if it takes none */
    const char *help;
    bool repeats;
};

#define KEY_OPTION                                                                    \
    {                                                                                 \
        "idempotency-key", "KEY",                                                     \
            "marks this as a retry of an earlier command (default: a new key)", false \
    }

struct invocation;

struct command {
    const char *name;
    const char *operands; /* such as "TABLE [FILE]" or "FILE...", which tells how many; or NULL */
    const char *summary;
    const char *details; /* may be NULL */
    struct command_option options[COMMAND_OPTIONS_MAX];
    int (*run)(const struct invocation *invocation, struct error *err);
};

struct invocation {
    const struct command *command; /* NULL if none was named */
    struct text_list operands;
    struct text_list option_names; /* in the order given */
    struct text_list option_values;
    struct uuid_text fresh_key;
    struct client *client;
};

/* `commands` ends with NULL. `*invocation` starts as `{0}`. The number of operands is not checked
 * when help was asked for. */
int invocation_parse(struct invocation *invocation, const struct command *const *commands,
                     char **arguments, struct error *err);
void invocation_done(struct invocation *invocation);

/* NULL if it was not given; "" for one that takes no value. */
const char *option_text(const struct invocation *invocation, const char *name);
/* Start with *cursor = 0; returns NULL after the last. */
const char *option_next(const struct invocation *invocation, const char *name, size_t *cursor);
/* Leaves *ret_value as it is if the option was not given. */
int option_number(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
                  int64_t *ret_value, struct error *err);
/* Appends those of `names`, which ends with NULL, that were given. */
void options_to_query(const struct invocation *invocation, const char *const *names,
                      struct buf *target);
/* The value of KEY_OPTION, or else a key that is new with this run. */
int option_key(const struct invocation *invocation, const char **ret_key, struct error *err);
/* NULL past the last. */
const char *operand(const struct invocation *invocation, size_t index);

/* `prefix`, then `name` encoded, then `suffix`. The caller frees it. */
char *named_target(const char *prefix, const char *name, const char *suffix);
/* The same with the first operand as the name. */
char *operand_target(const struct invocation *invocation, const char *prefix, const char *suffix);

typedef void reply_printer(const json_t *reply);

/* Prints `reply` as JSON under --json, and otherwise with `print`. */
void print_reply(const struct invocation *invocation, const json_t *reply, reply_printer *print);

/* The help of `command`, or the list of `commands` if it is NULL. */
void print_help(const struct command *const *commands, const struct command *command);

/* cmd_daemon.c */
extern const struct command command_status, command_health, command_takeover, command_openapi;
/* cmd_backup.c */
extern const struct command command_backup, command_restore_backup;
/* cmd_catalog.c */
extern const struct command command_tables, command_create, command_register, command_show,
    command_drop, command_dropped, command_undrop;
/* cmd_connect.c */
extern const struct command command_connect;
/* cmd_cutover.c */
extern const struct command command_freeze, command_unfreeze, command_adopt, command_release;
/* cmd_doctor.c */
extern const struct command command_doctor;
/* cmd_discover.c */
extern const struct command command_discover;
/* cmd_read.c */
extern const struct command command_snapshot, command_files, command_history;
/* cmd_changes.c */
extern const struct command command_changes;
/* cmd_commit.c */
extern const struct command command_commit, command_put;
/* cmd_append.c */
extern const struct command command_append;
/* cmd_audit.c */
extern const struct command command_audit;
/* cmd_edit.c */
extern const struct command command_alter, command_restore;
/* cmd_maintain.c */
extern const struct command command_checkpoint, command_cleanup, command_vacuum, command_check,
    command_iceberg, command_convert, command_optimize, command_purge;
/* cmd_jobs.c */
extern const struct command command_jobs, command_cancel;
/* cmd_schedule.c */
extern const struct command command_plan, command_hold, command_unhold, command_holds, command_pin,
    command_unpin, command_pins;
