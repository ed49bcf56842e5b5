/* The kinds of value in the configuration. Each parser fails with ERR_INVALID_ARGUMENT and says
 * what it expected. Those that give a string replace, and free, the one that was there. */
#pragma once

#include "daemon/config/config.h"
#include "lib/clock.h"

#define DURATION_MS_MIN 10
#define PERIOD_MS_MAX (3650 * MS_PER_DAY)
#define COUNT_MAX 1000000

int value_boolean(const char *text, bool *ret_value, struct error *err);
/* `500ms`, `1.5s`, `2m`, `1h`, or bare seconds. */
int value_duration(const char *text, int64_t *ret_ms, struct error *err);
/* A duration that may be longer: `7d` too. */
int value_period(const char *text, int64_t *ret_ms, struct error *err);
/* A whole number from 1. */
int value_count(const char *text, unsigned *ret_count, struct error *err);
/* `1%` to `100%`. */
int value_percent(const char *text, unsigned *ret_percent, struct error *err);
/* `500MB` in powers of 1000, `2GiB` or `2G` in powers of 1024, or bare bytes. */
int value_size(const char *text, size_t *ret_bytes, struct error *err);
int value_addressing(const char *text, enum s3_addressing *ret_addressing, struct error *err);
int value_endpoint(const char *text, char **endpoint, struct error *err);
int value_log_format(const char *text, enum log_format *ret_format, struct error *err);
bool is_http_url(const char *text);
int value_optimizer(const char *text, enum optimizer *ret_optimizer, struct error *err);
/* Adds a program and its arguments: words between blanks, which quotes may hold together. */
int value_command(const char *text, struct text_list *words, struct error *err);

int value_listen_address(const char *text, struct listen_address *address, struct error *err);
bool listen_address_is_loopback(const struct listen_address *address);

/* An absolute path without `.` or `..`. A relative one starts at the folder of the file `beside`,
 * or at the working directory if that is NULL. `~/` is the home directory. */
int value_path(const char *text, const char *beside, char **path, struct error *err);
/* A location, or a path as above that starts with `.` or `~`. */
int value_location(const char *text, const char *beside, char **location, struct error *err);

/* These add the items of a comma-separated list. */
int value_grants(const char *text, struct principal *principal, struct error *err);
int value_table_patterns(const char *text, struct text_list *patterns, struct error *err);
int value_names(const char *text, struct text_list *names, struct error *err);
