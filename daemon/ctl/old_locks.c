#include "daemon/ctl/old_locks.h"

#include <string.h>

#include "daemon/ctl/errors.h"
#include "lib/clock.h"
#include "lib/json.h"
#include "lib/sigv4.h"
#include "lib/store/credential_chain.h"
#include "lib/store/profile.h"
#include "lib/store/transport.h"
#include "proto/log_name.h"

#define REQUEST_MS_MAX 30000
#define REPLY_BYTES_MAX (16 * MIB)

struct connection {
    const char *table;
    char *region;
    char *url;
    char *host;
    struct credentials credentials;
    struct channel *channel;
};

static void connection_done(struct connection *connection)
{
    free(connection->region);
    free(connection->url);
    free(connection->host);
    credentials_done(&connection->credentials);
    channel_free(connection->channel);
}

static int find_region(const char *given, char **ret_region, struct error *err)
{
    CLEANUP(profile_done) struct profile profile = {0};
    const char *region = given ? given : aws_variable("AWS_REGION");

    region = region ? region : aws_variable("AWS_DEFAULT_REGION");
    if (!region && profile_load(&profile, err) < 0)
        return -1;
    region = region ? region : profile_get(&profile, "region");
    if (!region || strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-") != strlen(region))
        return error_set(err, ERR_USAGE, "give the DynamoDB table's region with --region");
    *ret_region = xstrdup(region);
    return 0;
}

static int connect_to(const struct lock_table *table, struct connection *connection,
                      struct error *err)
{
    const char *endpoint =
        table->endpoint ? table->endpoint : aws_variable("AWS_ENDPOINT_URL_DYNAMODB");

    if (find_region(table->region, &connection->region, err) < 0)
        return -1;
    CLEANUP(freep)
    char *aws =
        xasprintf("https://dynamodb.%s.%s", connection->region, aws_domain(connection->region));
    endpoint = endpoint ? endpoint : aws;
    const char *host = text_after(endpoint, "https://") ? text_after(endpoint, "https://")
                                                        : text_after(endpoint, "http://");
    if (!host || strlen(host) > strcspn(host, "/") + 1)
        return error_set(err, ERR_USAGE,
                         "the DynamoDB endpoint must be http://HOST[:PORT] or https://HOST[:PORT]");

    connection->table = table->name;
    connection->host = xmemdup(host, strcspn(host, "/"));
    connection->url = xasprintf("%.*s%s/", (int)(host - endpoint), endpoint, connection->host);
    connection->channel = channel_new();
    return credential_chain_fetch(&(struct chain_options){.region = connection->region},
                                  clock_steady_ms() + REQUEST_MS_MAX, &connection->credentials,
                                  err);
}

static int sign_query(const struct connection *connection, const struct buf *body,
                      struct curl_slist **lines, struct error *err)
{
    const struct credentials *credentials = &connection->credentials;
    const struct sigv4_time time = sigv4_time_format(clock_wall_ms());
    const struct digest digest = digest_of(body->data, body->length);
    const struct digest_text payload = digest_hex(&digest);
    const struct sigv4_header headers[] = {
        {"Host", connection->host},
        {"Content-Type", "application/x-amz-json-1.0"},
        {"X-Amz-Target", "DynamoDB_20120810.Query"},
        {"X-Amz-Date", time.text},
        {"X-Amz-Security-Token", credentials->session_token},
    };
    size_t count = ARRAY_LEN(headers) - !credentials->session_token;
    CLEANUP(buf_done) struct buf authorization = {0};

    sigv4_authorization(&authorization, credentials->access_key_id, credentials->secret_access_key,
                        &(struct sigv4_scope){time.text, connection->region, "dynamodb"},
                        &(struct sigv4_request){"POST", "/", NULL, headers, count, payload.text});
    for (size_t i = 0; i < count; i++)
        if (transport_add_header(lines, headers[i].name, headers[i].value, err) < 0)
            return -1;
    return transport_add_header(lines, "Authorization", authorization.data, err);
}

/* DynamoDB's message can quote the signed request, so only the error's name is passed on. */
static int refuse_reply(const struct connection *connection, long status, const json_t *reply,
                        struct error *err)
{
    const char *type = json_get_text(reply, "__type");
    const char *name = type && strchr(type, '#') ? strchr(type, '#') + 1 : type;

    return error_set(
        err, text_equal(name, "ResourceNotFoundException") ? ERR_NOT_FOUND : ERR_UNAVAILABLE,
        "DynamoDB answered %ld %.100s for the table '%s' in %s", status,
        name ? name : "without items", connection->table, connection->region);
}

static int query(struct connection *connection, const json_t *request, json_t **ret_reply,
                 struct error *err)
{
    CLEANUP(curl_slist_free_allp) struct curl_slist *headers = NULL;
    CLEANUP(buf_done) struct buf body = {0};
    CLEANUP(buf_done) struct buf text = {0};
    json_auto_t *reply = NULL;

    json_append(&body, request);
    if (sign_query(connection, &body, &headers, err) < 0)
        return -1;
    transport_configure(connection->channel->curl, "POST", connection->url,
                        aws_variable("AWS_CA_BUNDLE"), REQUEST_MS_MAX);
    curl_easy_setopt(connection->channel->curl, CURLOPT_HTTPHEADER, headers);
    struct exchange exchange = {
        .body = body.data,
        .body_length = body.length,
        .deadline_ms = clock_steady_ms() + REQUEST_MS_MAX,
        .reply = &text,
        .reply_bytes_max = REPLY_BYTES_MAX,
    };
    if (channel_exchange(connection->channel, &exchange, err) < 0)
        return error_wrap(err, "asking DynamoDB at %s", connection->url);
    json_parse_object(buf_text(&text), text.length, &reply, err);
    if (exchange.status != 200 || !json_is_array(json_object_get(reply, "Items")))
        return refuse_reply(connection, exchange.status, reply, err);
    *ret_reply = TAKE(reply);
    return 0;
}

static void note_entry(const json_t *item, const char *table_path, struct old_locks *locks)
{
    const char *file = json_get_text(json_object_get(item, "fileName"), "S");
    struct log_name name = log_name_parse(file ? file : "");

    locks->entries++;
    if (name.kind == LOG_FILE_COMMIT)
        locks->newest_version = MAX(locks->newest_version, name.version);
    if (!text_equal(json_get_text(json_object_get(item, "complete"), "S"), "true"))
        text_list_add(&locks->incomplete,
                      xasprintf("%s/" LOG_FOLDER "/%s", table_path, file ? file : ""));
}

static int read_spelling(struct connection *connection, const char *table_path,
                         struct old_locks *locks, struct error *err)
{
    json_auto_t *request =
        json_pack("{ss sb ss s{s{ss}}}", "TableName", connection->table, "ConsistentRead", true,
                  "KeyConditionExpression", "tablePath = :path", "ExpressionAttributeValues",
                  ":path", "S", table_path);

    if (!request)
        return error_set(err, ERR_USAGE, "the DynamoDB table's name is not UTF-8");
    for (;;) {
        json_auto_t *page = NULL;
        json_t *item = NULL;
        size_t index = 0;

        if (query(connection, request, &page, err) < 0)
            return -1;
        json_array_foreach (json_object_get(page, "Items"), index, item)
            note_entry(item, table_path, locks);
        json_t *last = json_object_get(page, "LastEvaluatedKey");
        if (!json_is_object(last))
            return 0;
        json_object_set(request, "ExclusiveStartKey", last);
    }
}

/* Engines keep the user's scheme, and old ones a trailing slash. delta-rs escapes as a URL does. */
static void list_spellings(const char *path, struct text_list *spellings)
{
    static const char *const schemes[] = {"s3", "s3a", "s3n"};
    CLEANUP(buf_done) struct buf escaped = {0};
    CLEANUP(buf_done) struct buf all_escaped = {0};

    uri_encode(&escaped, path, "/!$%&'()*+,:;=@[]^|");
    uri_encode(&all_escaped, path, "/");
    const char *paths[] = {path, escaped.data, all_escaped.data};
    for (size_t scheme = 0; scheme < ARRAY_LEN(schemes); scheme++) {
        for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
            CLEANUP(freep) char *spelling = xasprintf("%s://%s", schemes[scheme], paths[i]);
            if (text_list_has(spellings, spelling))
                continue;
            text_list_add(spellings, xstrdup(spelling));
            text_list_add(spellings, xasprintf("%s/", spelling));
        }
    }
}

int old_locks_read(const struct lock_table *table, const char *location, struct old_locks *locks,
                   struct error *err)
{
    CLEANUP(connection_done) struct connection connection = {0};
    CLEANUP(text_list_done) struct text_list spellings = {0};
    const char *path = text_after(location, "s3://");

    if (!path)
        return error_set(err, ERR_USAGE,
                         "DynamoDB locks only tables on S3; for %s pass --no-dynamodb", location);
    if (connect_to(table, &connection, err) < 0)
        return -1;
    list_spellings(path, &spellings);
    for (size_t i = 0; i < spellings.count; i++)
        if (read_spelling(&connection, spellings.items[i], locks, err) < 0)
            return -1;
    return 0;
}

void old_locks_done(struct old_locks *locks)
{
    text_list_done(&locks->incomplete);
}
