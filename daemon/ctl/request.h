/* From a command's options to a request's fields. */
#pragma once

#include "daemon/ctl/command.h"

/* Takes in one use of `option`. *value is NULL at the first, and the caller's to release. */
typedef int field_reader(const char *option, const char *text, json_t **value, struct error *err);

field_reader read_flag, read_text;
field_reader read_version; /* a whole number from 0 */
field_reader read_amount;  /* any number from 0 */
field_reader read_seconds; /* from `90`, `30m` or `7d` */
field_reader read_size;    /* bytes, from `128MB` or `1GiB` */
field_reader read_texts;   /* an array with an entry for each use */
field_reader read_names;   /* the same, split at commas */
field_reader read_pairs;   /* an object, from KEY=VALUE */

struct field {
    const char *option;
    const char *key;
    field_reader *read;
};

/* An object with those of `fields` whose options were given. `fields` ends with `{0}`. The caller
 * releases *ret_request. */
int request_of_options(const struct invocation *invocation, const struct field *fields,
                       json_t **ret_request, struct error *err);
