/* A table's routes, from their parameters to the versions that they mean. */
#include <inttypes.h>
#include <strings.h>

#include "daemon/catalog/time_travel.h"
#include "daemon/fronts/sharing/reading.h"
#include "daemon/fronts/sharing/sharing.h"

static int reply_version(struct front_call *call, UNUSED struct error *err)
{
    sharing_add_version(call, call->asked.version);
    return call_reply_buffer(call, NULL);
}

static int find_newest(struct front_call *call, struct error *err)
{
    if (call_find_newest(call, err) < 0)
        return -1;
    call->asked.version = call->newest_version;
    return 0;
}

static int find_since(struct front_call *call, struct error *err)
{
    int64_t epoch_ms = 0;

    if (timestamp_parse(call_query(call, "startingTimestamp"), &epoch_ms, err) < 0)
        return -1;
    return table_version_since(&call->log, &call->state, epoch_ms, &call->asked.version, err);
}

static int offload_find_since(struct front_call *call, struct error *err)
{
    return call_offload(call, find_since, reply_version, err);
}

int sharing_get_version(struct front_call *call, struct error *err)
{
    if (call_query(call, "startingTimestamp"))
        return call_with_newest(call, offload_find_since);
    return call_offload(call, find_newest, reply_version, err);
}

static void reading_free(void *own)
{
    struct reading *reading = own;

    range_done(&reading->range);
    table_config_unref(reading->last_config);
    foreign_paths_done(&reading->outside);
    link_issuer_done(&reading->issuer);
    hints_free(reading->hints);
    free(reading);
}

static int reading_begin(struct front_call *call, enum reading_kind kind, struct error *err)
{
    static const char *const id_schemes[] = {"parquet", "delta"};
    const char *id_scheme = http_header(call->exchange, "fileidhash");
    struct reading *reading = xmalloc(sizeof(*reading));

    *reading = (struct reading){
        .kind = kind,
        .range = {.log = &call->log,
                  .first = NO_VERSION,
                  .last = NEWEST_VERSION,
                  .by_change_files = kind == READING_CHANGE_FEED},
    };
    api_own(call, reading, reading_free);
    for (size_t i = 0; id_scheme && i < ARRAY_LEN(id_schemes); i++)
        if (strcasecmp(id_scheme, id_schemes[i]) == 0)
            reading->id_scheme = id_schemes[i];
    if (id_scheme && !reading->id_scheme)
        return error_set(err, ERR_INVALID_ARGUMENT, "fileidhash must be parquet or delta");
    return capabilities_parse(http_header(call->exchange, "delta-sharing-capabilities"),
                              &reading->client, err);
}

static int survey_and_reply(struct front_call *call, struct error *err)
{
    return call_offload(call, reading_survey, reading_reply, err);
}

int sharing_get_metadata(struct front_call *call, struct error *err)
{
    if (reading_begin(call, READING_METADATA, err) < 0)
        return -1;
    return call_with_snapshot(call, survey_and_reply, err);
}

/* Work, with the newest version as `state`. */
static int resolve_range(struct front_call *call, struct error *err)
{
    struct reading *reading = reading_of(call);
    struct range *range = &reading->range;
    int64_t newest = call->state.anchor.version;

    if ((reading->first_by_time &&
         table_version_since(&call->log, &call->state, range->first, &range->first, err) < 0) ||
        (reading->last_by_time &&
         table_version_at(&call->log, &call->state, range->last, &range->last, err) < 0))
        return -1;
    if (range->first > newest)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "'startingVersion' is %" PRId64 ", but the newest version is %" PRId64,
                         range->first, newest);
    if (range->last < range->first)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "the range starts at version %" PRId64 ", after its end at %" PRId64,
                         range->first, range->last);
    range->last = MIN(range->last, newest);
    return 0;
}

static int load_first(struct front_call *call, UNUSED struct error *err)
{
    return call_with_version(call, false, reading_of(call)->range.first, survey_and_reply);
}

static int offload_resolve_range(struct front_call *call, struct error *err)
{
    return call_offload(call, resolve_range, load_first, err);
}

/* Leaves *ret_version as it is if the member is absent. */
static int read_version(const json_t *body, const char *key, int64_t *ret_version,
                        struct error *err)
{
    const json_t *given = json_object_get(body, key);

    if (json_is_integer(given) &&
        (json_integer_value(given) < 0 || json_integer_value(given) == NEWEST_VERSION))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' must be from 0 to %" PRId64, key,
                         NEWEST_VERSION - 1);
    return json_read_int(body, key, JSON_OPTIONAL, ret_version, err);
}

/* The token is the version, so that new URLs are for the same files. */
static int read_refresh_token(const json_t *body, int64_t *ret_version, struct error *err)
{
    const char *token = NULL;

    if (json_read_text(body, "refreshToken", JSON_OPTIONAL, &token, err) < 0)
        return -1;
    if (token && *token && (!text_to_int64(token, ret_version) || *ret_version < 0))
        return error_set(err, ERR_INVALID_ARGUMENT, "'refreshToken' is not one of this server's");
    return 0;
}

int sharing_post_query(struct front_call *call, struct error *err)
{
    const json_t *body = call->json;
    const char *timestamp = NULL;
    int64_t at = NEWEST_VERSION;

    if (reading_begin(call, READING_SNAPSHOT, err) < 0)
        return -1;
    struct reading *reading = reading_of(call);
    if (read_version(body, "version", &at, err) < 0 ||
        json_read_text(body, "timestamp", JSON_OPTIONAL, &timestamp, err) < 0 ||
        read_version(body, "startingVersion", &reading->range.first, err) < 0 ||
        read_version(body, "endingVersion", &reading->range.last, err) < 0 ||
        json_read_bool(body, "includeRefreshToken", JSON_OPTIONAL, &reading->wants_refresh_token,
                       err) < 0 ||
        json_read_bool(body, "includeHistoricalProtocol", JSON_OPTIONAL,
                       &reading->historical_protocol, err) < 0)
        return -1;

    int starts = (at != NEWEST_VERSION) + (timestamp != NULL) + (reading->range.first >= 0);
    if (starts > 1)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "give at most one of 'version', 'timestamp' and 'startingVersion'");
    if (reading->range.first >= 0) {
        reading->kind = READING_DATA_CHANGES;
        reading->historical_metadata = true;
        return call_with_newest(call, offload_resolve_range);
    }
    reading->travels = starts > 0;
    if ((timestamp && timestamp_parse(timestamp, &at, err) < 0) ||
        (starts == 0 && read_refresh_token(body, &at, err) < 0))
        return -1;
    return call_with_version(call, timestamp != NULL, at, survey_and_reply);
}

static int query_bound(const struct front_call *call, const char *version_key, const char *time_key,
                       int64_t *ret_at, bool *ret_by_time, struct error *err)
{
    const char *timestamp = call_query(call, time_key);

    if (timestamp && call_query(call, version_key))
        return error_set(err, ERR_INVALID_ARGUMENT, "give '%s' or '%s', not both", version_key,
                         time_key);
    *ret_by_time = timestamp != NULL;
    return timestamp ? timestamp_parse(timestamp, ret_at, err)
                     : call_query_int(call, version_key, 0, NEWEST_VERSION, ret_at, err);
}

static int query_flag(const struct front_call *call, const char *key, bool *ret_flag,
                      struct error *err)
{
    const char *text = call_query(call, key);

    if (text && strcasecmp(text, "true") != 0 && strcasecmp(text, "false") != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' must be true or false", key);
    *ret_flag = text && strcasecmp(text, "true") == 0;
    return 0;
}

int sharing_get_changes(struct front_call *call, struct error *err)
{
    if (reading_begin(call, READING_CHANGE_FEED, err) < 0)
        return -1;
    struct reading *reading = reading_of(call);
    if (query_bound(call, "startingVersion", "startingTimestamp", &reading->range.first,
                    &reading->first_by_time, err) < 0 ||
        query_bound(call, "endingVersion", "endingTimestamp", &reading->range.last,
                    &reading->last_by_time, err) < 0 ||
        query_flag(call, "includeHistoricalMetadata", &reading->historical_metadata, err) < 0 ||
        query_flag(call, "includeHistoricalProtocol", &reading->historical_protocol, err) < 0)
        return -1;
    if (!reading->first_by_time && reading->range.first == NO_VERSION)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "give 'startingVersion' or 'startingTimestamp'");
    return call_with_newest(call, offload_resolve_range);
}
