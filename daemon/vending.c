/* A session token is `VERB:EXPIRES_MS:GRANTOR:TABLE_ID:LOCATION`, the last percent-encoded. */
#include "daemon/vending.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/access.h"
#include "daemon/catalog/staging.h"
#include "lib/location.h"
#include "lib/uri.h"

#define KEY_ID_PREFIX "vended~"

static const char *verb_word(enum verb verb)
{
    return verb == VERB_READ ? "read" : "write";
}

static void derive_id(const char *token, char id[static KEY_ID_BYTES])
{
    struct digest digest = digest_of(token, strlen(token));

    snprintf(id, KEY_ID_BYTES, KEY_ID_PREFIX "%.24s", digest_hex(&digest).text);
}

/* With the grantor's secret alone, a key would let its holder test guesses of that secret. */
struct digest vending_derive(const struct services *services, const char *purpose,
                             const char *terms, const char *grantor_secret)
{
    const char *own = state_daemon_secret(catalog_state(services->catalog));
    const char *parts[] = {purpose, terms, grantor_secret ? grantor_secret : ""};
    struct digest message = digest_of_texts(parts, ARRAY_LEN(parts));

    return digest_hmac(own, strlen(own), message.bytes, sizeof(message.bytes));
}

static struct digest_text derive_secret(const struct services *services, const char *token,
                                        const char *grantor_secret)
{
    struct digest secret = vending_derive(services, "vended key", token, grantor_secret);

    return digest_hex(&secret);
}

struct vended_key vending_issue(const struct services *services, const char *grantor,
                                const char *secret, const struct key_terms *terms)
{
    struct vended_key key = {0};
    struct buf token = {0};

    buf_printf(&token, "%s:%" PRId64 ":%s:%s:", verb_word(terms->verb), terms->expires_ms, grantor,
               terms->table_id);
    uri_encode(&token, terms->location, "/");
    key.session_token = buf_take(&token);
    key.secret = derive_secret(services, key.session_token, secret);
    derive_id(key.session_token, key.id);
    return key;
}

void vended_key_done(struct vended_key *key)
{
    free(key->session_token);
    explicit_bzero(key, sizeof(*key));
}

bool vending_is_key_id(const char *key_id)
{
    return text_after(key_id, KEY_ID_PREFIX) != NULL;
}

/* Cuts `token` up, and returns the grantor's name in it; or NULL. */
static const char *parse_token(char *token, struct key_terms *terms)
{
    const char *verb = strsep(&token, ":");
    const char *expires = strsep(&token, ":");
    const char *grantor = strsep(&token, ":");
    const char *table_id = strsep(&token, ":");

    if (!token || !text_to_int64(expires, &terms->expires_ms))
        return NULL;
    terms->verb = text_equal(verb, verb_word(VERB_WRITE)) ? VERB_WRITE : VERB_READ;
    terms->table_id = xstrdup(table_id);
    terms->location = uri_decode(token, strlen(token));
    return terms->location ? grantor : NULL;
}

const struct principal *vending_find_grantor(const struct config *config, const char *name)
{
    const struct principal *grantor = NULL;
    struct error err;

    if (config->principal_count > 0)
        return access_by_name(config, name);
    return access_anonymous(NULL, NULL, &grantor, &err) == 0 ? grantor : NULL;
}

int vending_recognise(const struct services *services, const char *key_id,
                      const char *session_token, struct key_holder **ret_holder, struct error *err)
{
    CLEANUP(key_holder_freep) struct key_holder *holder = xcalloc(1, sizeof(*holder));
    CLEANUP(freep) char *pieces = xstrdup(session_token);
    char id[KEY_ID_BYTES];

    if (!session_token)
        return error_set(err, ERR_PERMISSION_DENIED, "a vended key needs its session token");
    derive_id(session_token, id);
    const char *name = parse_token(pieces, &holder->terms);
    if (!name || !text_equal(id, key_id))
        return error_set(err, ERR_PERMISSION_DENIED,
                         "the session token is not the one that was vended with this key");
    const struct principal *grantor = vending_find_grantor(services->config, name);
    if (!grantor)
        return error_set(err, ERR_PERMISSION_DENIED,
                         "the key was vended to a principal that no longer exists");

    holder->principal = *grantor;
    holder->principal.terms = &holder->terms;
    holder->secret = derive_secret(services, session_token, grantor->secret);
    if (grantor->previous_secret)
        holder->previous_secret = derive_secret(services, session_token, grantor->previous_secret);
    *ret_holder = TAKE(holder);
    return 0;
}

void key_holder_free(struct key_holder *holder)
{
    if (!holder)
        return;
    free(holder->terms.location);
    free(holder->terms.table_id);
    explicit_bzero(holder, sizeof(*holder));
    free(holder);
}

/* A place may have changed hands since the key was vended. */
static bool is_still_theirs(const struct key_terms *terms, const struct catalog *catalog,
                            const char *location)
{
    const struct table *table = catalog_containing(catalog, location);
    struct error overlap;

    if (*terms->table_id) {
        table = table ? table : staging_containing(catalog, location);
        return table && text_equal(table->id.text, terms->table_id);
    }
    return table ? text_equal(table->location, terms->location)
                 : catalog_check_free(catalog, "", location, &overlap) == 0;
}

int key_terms_check(const struct key_terms *terms, const struct catalog *catalog, enum verb verb,
                    const char *location, struct error *err)
{
    if (verb > terms->verb || !location_contains(terms->location, location))
        return error_set(err, ERR_PERMISSION_DENIED, "the vended key is only to %s %s",
                         verb_word(terms->verb), terms->location);
    if (!is_still_theirs(terms, catalog, location))
        return error_set(err, ERR_PERMISSION_DENIED,
                         *terms->table_id ? "the table at %s that the key was vended for is gone"
                                          : "the vended key is for the path %s, not for the tables "
                                            "that now overlap it",
                         terms->location);
    return 0;
}
