/* What most commands end with: one request to deltad, whose reply goes to print_reply(). */
#pragma once

#include "daemon/ctl/command.h"

int send_call(const struct invocation *invocation, struct call call, reply_printer *print,
              struct error *err);
int send_get(const struct invocation *invocation, const char *target, reply_printer *print,
             struct error *err);
int send_post(const struct invocation *invocation, const char *target, const json_t *request,
              reply_printer *print, struct error *err);
/* Prints the pages of `path` as one reply, with as many entries under `member` as --limit says, or
 * else `count_max`. */
int send_listing(const struct invocation *invocation, const char *path, const char *member,
                 int64_t count_max, reply_printer *print, struct error *err);

/* Makes `call` under the command's idempotency key, and prints nothing. The reply names a version.
 */
int call_commit(const struct invocation *invocation, struct call call, json_t **ret_reply,
                struct error *err);
/* The same, and prints the reply. */
int send_commit(const struct invocation *invocation, struct call call, reply_printer *print,
                struct error *err);
/* The same for a POST of `request` to `route` of the table in the first operand. */
int send_table_commit(const struct invocation *invocation, const char *route, const json_t *request,
                      reply_printer *print, struct error *err);
void print_committed(const json_t *reply);
