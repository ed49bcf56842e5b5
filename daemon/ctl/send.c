#include "daemon/ctl/send.h"

#include <stdio.h>

int send_call(const struct invocation *invocation, struct call call, reply_printer *print,
              struct error *err)
{
    json_auto_t *reply = NULL;

    if (client_call(invocation->client, &call, &reply, err) < 0)
        return -1;
    print_reply(invocation, reply, print);
    return 0;
}

int send_get(const struct invocation *invocation, const char *target, reply_printer *print,
             struct error *err)
{
    return send_call(invocation, (struct call){.method = "GET", .target = target}, print, err);
}

int send_post(const struct invocation *invocation, const char *target, const json_t *request,
              reply_printer *print, struct error *err)
{
    json_auto_t *reply = NULL;

    if (client_post(invocation->client, (struct call){.target = target}, request, &reply, err) < 0)
        return -1;
    print_reply(invocation, reply, print);
    return 0;
}

int send_listing(const struct invocation *invocation, const char *path, const char *member,
                 int64_t count_max, reply_printer *print, struct error *err)
{
    json_auto_t *entries = NULL;

    if (option_number(invocation, "limit", 1, INT64_MAX, &count_max, err) < 0 ||
        client_get_pages(invocation->client, path, member, count_max, &entries, err) < 0)
        return -1;
    json_auto_t *reply = json_pack("{sO}", member, entries);
    print_reply(invocation, reply, print);
    return 0;
}

int call_commit(const struct invocation *invocation, struct call call, json_t **ret_reply,
                struct error *err)
{
    json_auto_t *reply = NULL;

    if (option_key(invocation, &call.idempotency_key, err) < 0 ||
        client_call(invocation->client, &call, &reply, err) < 0)
        return -1;
    if (!json_is_integer(json_object_get(reply, "version")))
        return error_set(err, ERR_INTERNAL, "the reply names no version");
    *ret_reply = TAKE(reply);
    return 0;
}

int send_commit(const struct invocation *invocation, struct call call, reply_printer *print,
                struct error *err)
{
    json_auto_t *reply = NULL;

    if (call_commit(invocation, call, &reply, err) < 0)
        return -1;
    print_reply(invocation, reply, print);
    return 0;
}

int send_table_commit(const struct invocation *invocation, const char *route, const json_t *request,
                      reply_printer *print, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", route);
    CLEANUP(buf_done) struct buf body = {0};

    json_append(&body, request);
    return send_commit(invocation, (struct call){.method = "POST", .target = target, .body = &body},
                       print, err);
}

void print_committed(const json_t *reply)
{
    printf("Committed version %lld\n", json_integer_value(json_object_get(reply, "version")));
}
