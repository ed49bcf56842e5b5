/* The routes that page through a table's versions: history and changes. */
#include <inttypes.h>
#include <string.h>

#include "daemon/catalog/history.h"
#include "daemon/catalog/watch.h"
#include "daemon/fronts/rest/routes.h"

#define VERSIONS_PER_PAGE 100

static int read_limit(struct front_call *call, struct error *err)
{
    call->asked.limit = VERSIONS_PER_PAGE;
    return call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &call->asked.limit, err);
}

static int reply_written(struct front_call *call, UNUSED struct error *err)
{
    return call_reply_buffer(call, "application/json");
}

static int write_history(struct front_call *call, struct error *err)
{
    int64_t next = NO_VERSION;

    if (call_find_newest(call, err) < 0)
        return -1;
    buf_puts(&call->reply, "{\"history\":");
    if (history_page(&call->log, MIN(call->asked.version, call->newest_version), call->asked.limit,
                     &call->reply, &next, err) < 0)
        return -1;
    if (next == NO_VERSION)
        buf_puts(&call->reply, ",\"next_page_token\":null}\n");
    else
        buf_printf(&call->reply, ",\"next_page_token\":\"%" PRId64 "\"}\n", next);
    return 0;
}

int get_history(struct front_call *call, struct error *err)
{
    call->asked.version = NEWEST_VERSION;
    if (read_limit(call, err) < 0 ||
        call_query_int(call, "page_token", 0, NEWEST_VERSION, &call->asked.version, err) < 0)
        return -1;
    return call_offload(call, write_history, reply_written, err);
}

static int write_changes(struct front_call *call, struct error *err)
{
    int64_t next = NO_VERSION;

    if (call_find_newest(call, err) < 0)
        return -1;
    if (call->asked.version == NO_VERSION)
        call->asked.version = call->newest_version + 1;
    /* A follower that is ahead of the log has followed a table that was since made anew. */
    if (call->asked.version > call->newest_version + 1)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "'from' is %" PRId64 ", but the newest version is %" PRId64,
                         call->asked.version, call->newest_version);
    int64_t first = call->asked.version;
    int64_t last = first - 1 + MIN(call->newest_version - first + 1, call->asked.limit);

    buf_truncate(&call->reply, 0);
    buf_puts(&call->reply, "{\"changes\":");
    if (changes_page(&call->log, first, last, &call->reply, &next, err) < 0)
        return -1;
    buf_printf(&call->reply, ",\"next_from\":%" PRId64 "}\n", next);
    return 0;
}

static void wait_over(void *context)
{
    struct front_call *call = context;

    if (call_offload(call, write_changes, reply_written, &call->err) < 0)
        call_fail(call, &call->err);
}

static int reply_or_wait(struct front_call *call, struct error *err)
{
    if (call->asked.version <= call->newest_version || call->asked.wait_ms == 0)
        return reply_written(call, err);
    watches_wait(call->services->watches,
                 &(struct wait){call->storage, call->location, call->asked.version,
                                call->asked.wait_ms, wait_over, call});
    return 0;
}

int get_changes(struct front_call *call, struct error *err)
{
    call->asked.version = NO_VERSION;
    if (read_limit(call, err) < 0 || call_query_wait(call, err) < 0 ||
        call_query_int(call, "from", 0, NEWEST_VERSION - 1, &call->asked.version, err) < 0)
        return -1;
    return call_offload(call, write_changes, reply_or_wait, err);
}
