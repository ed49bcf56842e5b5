/* The staged commit, and /delta/preview/commits. */
#include "daemon/fronts/unity/commits.h"

#include <inttypes.h>

#include "daemon/commit/staged.h"
#include "daemon/fronts/unity/routes.h"
#include "lib/location.h"

int named_commit_read(const json_t *commit, const char *file_name_key,
                      struct named_commit *ret_commit, struct error *err)
{
    if (json_read_int(commit, "version", JSON_REQUIRED, &ret_commit->version, err) < 0 ||
        json_read_text(commit, file_name_key, JSON_REQUIRED, &ret_commit->file_name, err) < 0)
        return -1;
    if (ret_commit->version < 1)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'version' must be 1 or more: version 0 is written into the log");
    return 0;
}

int check_managed(const struct table *table, struct error *err)
{
    if (!table->managed)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "%s is an external table, whose commits are written into its log",
                         table->name);
    return 0;
}

int check_no_uniform(const json_t *request, struct error *err)
{
    if (json_object_size(json_object_get(request, "uniform")) > 0)
        return error_set(err, ERR_UNSUPPORTED_FEATURE, "deltad keeps no UniForm metadata");
    return 0;
}

int check_published(int64_t version, int64_t newest_version, struct error *err)
{
    if (version < 0 || version > newest_version)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "version %" PRId64 " cannot have been published: the newest is %" PRId64,
                         version, newest_version);
    return 0;
}

void call_fail_unsure(struct front_call *call, const struct error *cause)
{
    struct error unsure = *cause;

    unsure.kind = ERR_COMMIT_OUTCOME_UNKNOWN;
    error_prefix(&unsure, "the commit may have landed, so send the same request again");
    call_fail(call, &unsure);
}

void call_committed(void *context, const struct commit_answer *answer)
{
    struct front_call *call = context;
    const struct error *err = answer->err;

    if (!err) {
        api_of(call)->committed_version = answer->version;
        if (call->then(call, &call->err) < 0)
            call_fail_unsure(call, &call->err);
    } else if (err->kind->status >= 500 && err->kind != ERR_TABLE_FROZEN) {
        call_fail_unsure(call, err);
    } else {
        call_fail(call, err);
    }
}

int call_commit_staged(struct front_call *call, const struct named_commit *commit,
                       call_handler *then)
{
    const struct staged_request request = {call->principal, call->location, commit->version,
                                           commit->file_name};

    call->then = then;
    staged_commit(call->services, &request, call_committed, call);
    return 0;
}

/* Sets `name`, `location`, `storage` and `log` from the body's id, which its URI must match. */
static int find_table_by_id(struct front_call *call, enum verb verb, struct error *err)
{
    CLEANUP(freep) char *location = NULL;
    const char *id = NULL;
    const char *uri = NULL;

    if (json_read_text(call->json, "table_id", JSON_REQUIRED, &id, err) < 0 ||
        json_read_text(call->json, "table_uri", JSON_REQUIRED, &uri, err) < 0)
        return -1;
    const struct table *table = catalog_by_id(call->services->catalog, id);
    if (!table || !may_access_table(call->principal, VERB_READ, table))
        return error_set(err, ERR_TABLE_NOT_FOUND, "no table that you may read has the id %.100s",
                         id);
    call->name = xstrdup(table->name);
    if (call_authorize_table(call, verb, err) < 0 || check_managed(table, err) < 0 ||
        location_parse(uri, &location, err) < 0)
        return -1;
    if (!text_equal(location, call->location))
        return error_set(err, ERR_INVALID_ARGUMENT, "'table_uri' is %.300s, but %s is at %s", uri,
                         call->name, call->location);
    return call_open_log(call, err);
}

static int reply_commits(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(
        call, 200,
        json_pack("{s[] sI}", "commits", "latest_table_version", (json_int_t)call->newest_version));
}

int get_preview_commits(struct front_call *call, struct error *err)
{
    int64_t first = 0;
    int64_t last = INT64_MAX;

    if (json_read_int(call->json, "start_version", JSON_OPTIONAL, &first, err) < 0 ||
        json_read_int(call->json, "end_version", JSON_OPTIONAL, &last, err) < 0)
        return -1;
    if (first < 0 || last < first)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'start_version' must be from 0 to 'end_version'");
    if (find_table_by_id(call, VERB_READ, err) < 0)
        return -1;
    return call_offload(call, call_find_newest, reply_commits, err);
}

static int reply_accepted(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 200, json_object());
}

static int accept_published(struct front_call *call, struct error *err)
{
    if (check_published(call->asked.version, call->newest_version, err) < 0)
        return -1;
    return reply_accepted(call, err);
}

int post_preview_commit(struct front_call *call, struct error *err)
{
    struct named_commit commit = {0};
    json_t *info = NULL;

    if (find_table_by_id(call, VERB_WRITE, err) < 0 || check_no_uniform(call->json, err) < 0 ||
        json_read_object(call->json, "commit_info", JSON_OPTIONAL, &info, err) < 0)
        return -1;
    if (json_read_int(call->json, "latest_backfilled_version", info ? JSON_OPTIONAL : JSON_REQUIRED,
                      &call->asked.version, err) < 0)
        return info ? -1 : error_wrap(err, "without 'commit_info'");
    if (info) {
        if (named_commit_read(info, "file_name", &commit, err) < 0)
            return error_wrap(err, "commit_info");
        return call_commit_staged(call, &commit, reply_accepted);
    }
    if (json_is_object(json_object_get(call->json, "metadata")))
        return error_set(err, ERR_INVALID_ARGUMENT, "'metadata' changes only with a 'commit_info'");
    api_of(call)->effect = EFFECT_NONE;
    return call_offload(call, call_find_newest, accept_published, err);
}
