/* The route that shows the audit trail. */
#include "daemon/catalog/name.h"
#include "daemon/fronts/rest/routes.h"

#define EVENTS_PER_PAGE 100

static void reply_events(void *call, json_t *page, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        call_reply(call, 200, page);
}

int get_audit(struct front_call *call, struct error *err)
{
    const char *table = call_query(call, "table");
    struct audit_query query = {
        .principal = call_query(call, "principal"), .before = INT64_MAX, .limit = EVENTS_PER_PAGE};

    if (authorize_name(call->principal, VERB_ADMIN, NULL, err) < 0 ||
        call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &query.limit, err) < 0 ||
        call_query_int(call, "page_token", 1, INT64_MAX, &query.before, err) < 0 ||
        (table && table_name_parse(table, &call->name, err) < 0))
        return -1;
    query.table = call->name;
    audit_read(call->services->audit, &query, reply_events, call);
    return 0;
}
