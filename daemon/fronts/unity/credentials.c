#include "daemon/fronts/unity/credentials.h"

#include "daemon/catalog/staging.h"
#include "daemon/fronts/keys.h"
#include "daemon/fronts/unity/routes.h"
#include "lib/location.h"

/* A folder needs no key, but delta-rs fails on an answer without one. */
#define NO_KEY "unused"

struct operation_word {
    const char *word;
    enum verb verb;
};

static const struct operation_word table_operations[] = {
    {"READ", VERB_READ}, {"READ_WRITE", VERB_WRITE}, {0}};
static const struct operation_word path_operations[] = {{"PATH_READ", VERB_READ},
                                                        {"PATH_READ_WRITE", VERB_WRITE},
                                                        {"PATH_CREATE_TABLE", VERB_WRITE},
                                                        {0}};

static int parse_operation(const struct operation_word *known, const char *word,
                           enum verb *ret_verb, struct error *err)
{
    CLEANUP(buf_done) struct buf words = {0};

    for (; known->word; known++) {
        if (text_equal(known->word, word)) {
            *ret_verb = known->verb;
            return 0;
        }
        buf_printf(&words, "%s%s", words.length > 0 ? " or " : "", known->word);
    }
    return error_set(err, ERR_INVALID_ARGUMENT, "operation must be %s", buf_text(&words));
}

static json_t *describe_aws_key(struct front_call *call, const struct key_terms *terms)
{
    if (!key_is_needed(terms))
        return json_pack("{ss ss ss}", "access_key_id", NO_KEY, "secret_access_key", NO_KEY,
                         "session_token", NO_KEY);

    CLEANUP(vended_key_done) struct vended_key key = key_issue(call, terms);
    CLEANUP(freep) char *url = key_gateway_url(call);
    return json_pack("{ss ss ss ss}", "access_key_id", key.id, "secret_access_key", key.secret.text,
                     "session_token", key.session_token, "access_point", url);
}

static int reply_classic(struct front_call *call, const struct table *table, enum verb verb)
{
    const struct key_terms terms = key_terms_for(call, table, verb);

    return call_reply(call, 200,
                      json_pack("{so sI ss}", "aws_temp_credentials",
                                describe_aws_key(call, &terms), "expiration_time",
                                (json_int_t)terms.expires_ms, "url", terms.location));
}

static json_t *describe_config(struct front_call *call, const struct key_terms *terms)
{
    if (!key_is_needed(terms))
        return json_object();

    CLEANUP(vended_key_done) struct vended_key key = key_issue(call, terms);
    return json_pack("{ss ss ss}", "s3.access-key-id", key.id, "s3.secret-access-key",
                     key.secret.text, "s3.session-token", key.session_token);
}

json_t *unity_storage_credentials(struct front_call *call, const struct table *table,
                                  enum verb verb)
{
    const struct key_terms terms = key_terms_for(call, table, verb);

    return json_pack("[{ss ss sI so}]", "prefix", terms.location, "operation",
                     verb == VERB_READ ? "READ" : "READ_WRITE", "expiration-time-ms",
                     (json_int_t)terms.expires_ms, "config", describe_config(call, &terms));
}

static int reply_delta(struct front_call *call, const struct table *table, enum verb verb)
{
    return call_reply(
        call, 200,
        json_pack("{so}", "storage-credentials", unity_storage_credentials(call, table, verb)));
}

static int admit_staged(struct front_call *call, const char *id, const struct table **ret_table,
                        struct error *err)
{
    const struct table *staged = staging_by_id(call->services->catalog, id);

    if (!staged && storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    if (!staged)
        return error_set(err, ERR_TABLE_NOT_FOUND, "no table has the id '%.100s'", id);
    if (staging_authorize(call->principal, staged, err) < 0)
        return -1;
    call->location = xstrdup(staged->location);
    *ret_table = staged;
    return 0;
}

/* A client goes on asking by the staging id while it finalizes the table, and after. */
static int admit_id(struct front_call *call, const char *id, enum verb verb,
                    const struct table **ret_table, struct error *err)
{
    const struct table *table = catalog_by_id(call->services->catalog, id);

    if (!table)
        return admit_staged(call, id, ret_table, err);
    /* Only a reader may learn the name. */
    if (!may_access_table(call->principal, VERB_READ, table))
        return error_set(err, ERR_PERMISSION_DENIED, "principal %s has no grant on table %s",
                         call->principal->name, table->id.text);
    call->name = xstrdup(table->name);
    *ret_table = table;
    return call_authorize_table(call, verb, err);
}

/* *ret_table becomes the table at that very path, or NULL. */
static int admit_path(struct front_call *call, const char *url, enum verb verb,
                      const struct table **ret_table, struct error *err)
{
    const struct services *services = call->services;

    if (location_parse(url, &call->location, err) < 0 ||
        authorize(services, call->principal, verb, call->location, err) < 0 ||
        storages_find(services->storages, call->location, &call->storage, err) < 0)
        return -1;
    if (storage_is_private(call->storage, call->location))
        return error_set(err, ERR_PERMISSION_DENIED, "%s is deltad's own", call->location);
    *ret_table = catalog_at(services->catalog, call->location);
    return *ret_table ? 0 : catalog_check_free(services->catalog, "", call->location, err);
}

int unity_post_table_credentials(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;
    const char *id = NULL;
    enum verb verb = VERB_READ;

    if (json_read_text(call->json, "table_id", JSON_REQUIRED, &id, err) < 0 ||
        parse_operation(table_operations, json_get_text(call->json, "operation"), &verb, err) < 0 ||
        admit_id(call, id, verb, &table, err) < 0)
        return -1;
    return reply_classic(call, table, verb);
}

int unity_post_path_credentials(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;
    const char *url = NULL;
    enum verb verb = VERB_READ;

    if (json_read_text(call->json, "url", JSON_REQUIRED, &url, err) < 0 ||
        parse_operation(path_operations, json_get_text(call->json, "operation"), &verb, err) < 0 ||
        admit_path(call, url, verb, &table, err) < 0)
        return -1;
    return reply_classic(call, table, verb);
}

int delta_get_table_credentials(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;
    enum verb verb = VERB_READ;

    if (parse_operation(table_operations, call_query(call, "operation"), &verb, err) < 0 ||
        authorize_table(call->services, call->principal, verb, call->name, &table, err) < 0)
        return -1;
    return reply_delta(call, table, verb);
}

int delta_get_staging_credentials(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;

    if (admit_id(call, api_of(call)->slots[0], VERB_WRITE, &table, err) < 0)
        return -1;
    return reply_delta(call, table, VERB_WRITE);
}

int delta_get_path_credentials(struct front_call *call, struct error *err)
{
    const char *url = call_query(call, "location");
    const struct table *table = NULL;
    enum verb verb = VERB_READ;

    if (!url)
        return error_set(err, ERR_INVALID_ARGUMENT, "the parameter location is missing");
    if (parse_operation(table_operations, call_query(call, "operation"), &verb, err) < 0 ||
        admit_path(call, url, verb, &table, err) < 0)
        return -1;
    return reply_delta(call, table, verb);
}
