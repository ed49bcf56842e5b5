/* A link is `LINK_PREFIX/TABLE_ID/PATH?grantor=NAME&expires=MS&sp=r&signature=HEX`. The path is
 * below the table, or else `scheme=s3` or `scheme=file` makes it a whole location. What is signed
 * is the decoded path, since clients spell escapes as they like.
 *
 * `sp=r` says "read" in Azure's signed URLs. The Delta kernel fetches a URL over HTTP only if it
 * has a parameter of one of the clouds, and otherwise looks for it on the local disk. */
#include "daemon/fronts/links/link.h"

#include <inttypes.h>
#include <openssl/crypto.h>

#include "daemon/vending.h"
#include "lib/clock.h"
#include "lib/location.h"
#include "proto/path.h"

#define AUTHORITY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]"
#define AUTHORITY_BYTES_MAX 300
#define QUOTED_BYTES_MAX 300

static const struct {
    const char *name;
    const char *root;
} schemes[] = {{"s3", "s3://"}, {"file", "file:///"}};

struct link_terms {
    const char *table_id;
    const char *grantor;
    const char *expires;
};

static struct digest derive_key(const struct services *services, const struct link_terms *terms,
                                const char *grantor_secret)
{
    const char *parts[] = {terms->table_id, terms->grantor, terms->expires};
    struct digest digest = digest_of_texts(parts, ARRAY_LEN(parts));

    return vending_derive(services, "file link", digest_hex(&digest).text, grantor_secret);
}

static struct digest_text sign(const struct digest *key, const char *scheme, const char *path)
{
    CLEANUP(freep) char *message = xasprintf("%s:%s", scheme, path);
    struct digest signature = digest_hmac(key->bytes, DIGEST_BYTES, message, strlen(message));

    return digest_hex(&signature);
}

static int append_base_url(const struct front_call *call, struct buf *out, struct error *err)
{
    const struct config *config = call->services->config;
    const char *host = http_header(call->exchange, "Host");

    if (config->public_url) {
        buf_puts(out, config->public_url);
        return 0;
    }
    if (!host || !*host || host[strspn(host, AUTHORITY_CHARACTERS)] != '\0' ||
        strlen(host) > AUTHORITY_BYTES_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "file links need a host and port in the Host header, or [server] "
                         "public_url");
    buf_printf(out, "%s://%s", config->tls_cert ? "https" : "http", host);
    return 0;
}

int link_issuer_init(struct link_issuer *issuer, const struct front_call *call, struct error *err)
{
    const struct config *config = call->services->config;
    const struct principal *grantor = call->principal;
    const struct table *table = NULL;
    CLEANUP(buf_done) struct buf text = {0};

    if (call_find_table(call, &table, err) < 0 || append_base_url(call, &text, err) < 0)
        return -1;
    issuer->expires_ms = clock_wall_ms() + config->link_lifetime_ms;
    issuer->table = xstrdup(table->location);
    buf_printf(&text, LINK_PREFIX "/%s/", table->id.text);
    issuer->before_path = buf_take(&text);

    CLEANUP(freep) char *expires = xasprintf("%" PRId64, issuer->expires_ms);
    buf_puts(&text, "?grantor=");
    uri_encode(&text, grantor->name, "");
    buf_printf(&text, "&expires=%s&sp=r", expires);
    issuer->after_path = buf_take(&text);
    issuer->key =
        derive_key(call->services, &(struct link_terms){table->id.text, grantor->name, expires},
                   call->by_previous_secret ? grantor->previous_secret : grantor->secret);
    return 0;
}

void link_issuer_done(struct link_issuer *issuer)
{
    free(issuer->table);
    free(issuer->before_path);
    free(issuer->after_path);
    explicit_bzero(issuer, sizeof(*issuer));
}

static int refuse_path(struct span path, struct error *err)
{
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "no link can be made for '%.*s': it is no plain path to a file in a bucket or "
                     "a folder",
                     (int)MIN(path.length, QUOTED_BYTES_MAX), path.data);
}

/* `scheme` is "" for a path below the table. */
static int append_link(const struct link_issuer *issuer, const char *scheme, const char *path,
                       struct buf *out, struct error *err)
{
    if (path_has_segment(path, "") || path_has_segment(path, ".") || path_has_segment(path, ".."))
        return refuse_path(span_of(path), err);
    buf_puts(out, issuer->before_path);
    uri_encode(out, path, "/=");
    buf_puts(out, issuer->after_path);
    if (*scheme)
        buf_printf(out, "&scheme=%s", scheme);
    buf_puts(out, "&signature=");
    buf_puts(out, sign(&issuer->key, scheme, path).text);
    return 0;
}

int link_append_location(const struct link_issuer *issuer, const char *location, struct buf *out,
                         struct error *err)
{
    const char *path = location_relative(issuer->table, location);

    if (path)
        return append_link(issuer, "", path, out, err);
    if (url_has_credentials(location))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "no link can be made for a path that holds credentials");
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        path = text_after(location, schemes[i].root);
        if (path)
            return append_link(issuer, schemes[i].name, path, out, err);
    }
    return refuse_path(span_of(location), err);
}

static bool is_signed(const struct front_call *call, const struct link_terms *terms,
                      const char *grantor_secret, const char *scheme, const char *path)
{
    const char *given = call_query(call, "signature");
    struct digest key = derive_key(call->services, terms, grantor_secret);
    struct digest_text right = sign(&key, scheme, path);

    return given && strlen(given) == strlen(right.text) &&
           CRYPTO_memcmp(given, right.text, strlen(right.text)) == 0;
}

/* NULL unless the signature is right. */
static const struct principal *find_signer(const struct front_call *call,
                                           const struct link_terms *terms, const char *scheme,
                                           const char *path)
{
    const struct principal *grantor = vending_find_grantor(call->services->config, terms->grantor);

    if (!grantor || is_signed(call, terms, grantor->secret, scheme, path))
        return grantor;
    if (grantor->previous_secret && is_signed(call, terms, grantor->previous_secret, scheme, path))
        return grantor;
    return NULL;
}

/* What a link's path is relative to, with its slash; NULL for an unknown scheme. */
static char *new_root(const struct table *table, const char *scheme)
{
    if (!*scheme)
        return xasprintf("%s/", table->location);
    for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
        if (text_equal(scheme, schemes[i].name))
            return xstrdup(schemes[i].root);
    return NULL;
}

static int refuse_link(struct error *err)
{
    return error_set(err, ERR_PERMISSION_DENIED,
                     "the link has been altered, or the secret of the principal that it was made "
                     "for has changed; query the table again");
}

static int authorize_file(struct front_call *call, const char *table_id, const char *scheme,
                          const char *path, struct error *err)
{
    const struct services *services = call->services;
    const struct table *table = catalog_by_id(services->catalog, table_id);

    if (storages_check_names(services->storages, table ? table->location : NULL, err) < 0)
        return -1;
    if (!table)
        return error_set(err, ERR_PERMISSION_DENIED,
                         "the table that the link was made for has been dropped");
    CLEANUP(freep) char *root = new_root(table, scheme);
    if (!root)
        return refuse_link(err);
    call->location = xasprintf("%s%s", root, path);
    /* Anyone who may write a log can name another table's file in it. */
    if (authorize(services, call->principal, VERB_READ, table->location, err) < 0)
        return -1;
    return authorize(services, call->principal, VERB_READ, call->location, err);
}

int link_authorize(struct front_call *call, const char *table_id, const char *path,
                   struct error *err)
{
    const struct link_terms terms = {.table_id = table_id,
                                     .grantor = call_query(call, "grantor"),
                                     .expires = call_query(call, "expires")};
    const char *scheme = call_query(call, "scheme");
    int64_t expires_ms = 0;

    scheme = scheme ? scheme : "";
    if (!terms.grantor || !terms.expires || !text_to_int64(terms.expires, &expires_ms) ||
        strchr(scheme, ':') || !text_equal(call_query(call, "sp"), "r"))
        return refuse_link(err);
    call->principal = find_signer(call, &terms, scheme, path);
    if (!call->principal)
        return refuse_link(err);
    if (clock_wall_ms() >= expires_ms)
        return error_set(err, ERR_PERMISSION_DENIED, "the link has expired; query the table again");
    return authorize_file(call, table_id, scheme, path, err);
}
