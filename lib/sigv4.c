#include "lib/sigv4.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "lib/clock.h"

#define DATE_BYTES 8
#define SCOPE_END "aws4_request"

struct sigv4_time sigv4_time_format(int64_t epoch_ms)
{
    time_t seconds = epoch_ms / 1000;
    struct sigv4_time out = {""};
    struct tm fields = {0};

    gmtime_r(&seconds, &fields);
    strftime(out.text, sizeof(out.text), "%Y%m%dT%H%M%SZ", &fields);
    return out;
}

bool sigv4_time_parse(const char *text, int64_t *ret_epoch_ms)
{
    struct parsed_time parsed;
    char spelled[32];

    if (strlen(text) != sizeof(struct sigv4_time) - 1)
        return false;
    snprintf(spelled, sizeof(spelled), "%.4s-%.2s-%.5s:%.2s:%.3s", text, text + 4, text + 6,
             text + 11, text + 13);
    if (!time_parse(spelled, &parsed) ||
        strcmp(sigv4_time_format(parsed.epoch_us / 1000).text, text) != 0)
        return false;
    *ret_epoch_ms = parsed.epoch_us / 1000;
    return true;
}

static int compare_parameters(const void *left, const void *right)
{
    const struct uri_parameter *a = left;
    const struct uri_parameter *b = right;
    int order = strcmp(a->name, b->name);

    return order != 0 ? order : strcmp(a->value, b->value);
}

static char *encoded(const char *text)
{
    struct buf out = {0};

    uri_encode(&out, text, "");
    return buf_take(&out);
}

void sigv4_canonical_query(struct buf *out, const struct uri_query *query)
{
    if (!query || query->count == 0)
        return;

    /* The order is that of the encoded bytes. */
    CLEANUP(uri_query_done) struct uri_query sorted = {0};
    sorted.items = xcalloc(query->count, sizeof(*sorted.items));
    for (; sorted.count < query->count; sorted.count++) {
        const struct uri_parameter *item = &query->items[sorted.count];
        sorted.items[sorted.count] =
            (struct uri_parameter){encoded(item->name), encoded(item->value)};
    }
    qsort(sorted.items, sorted.count, sizeof(*sorted.items), compare_parameters);
    for (size_t i = 0; i < sorted.count; i++)
        buf_printf(out, "%s%s=%s", i > 0 ? "&" : "", sorted.items[i].name, sorted.items[i].value);
}

static int compare_headers(const void *left, const void *right)
{
    const struct sigv4_header *a = *(const struct sigv4_header *const *)left;
    const struct sigv4_header *b = *(const struct sigv4_header *const *)right;
    int order = strcasecmp(a->name, b->name);

    /* Repeats of a name keep their order. */
    return order != 0 ? order : (a > b) - (a < b);
}

static void append_lower(struct buf *out, const char *text)
{
    for (; *text; text++)
        buf_putc(out, (char)tolower((unsigned char)*text));
}

void sigv4_canonical_value(struct buf *out, const char *value)
{
    for (value += strspn(value, " \t"); *value;) {
        size_t length = strcspn(value, " \t");
        buf_append(out, value, length);
        value += length + strspn(value + length, " \t");
        if (*value)
            buf_putc(out, ' ');
    }
}

/* Also leaves the list of signed headers in the empty `names`. */
static void canonicalise(struct buf *out, struct buf *names, const struct sigv4_request *request)
{
    size_t count = request->header_count;
    CLEANUP(freep) const struct sigv4_header **sorted = xcalloc(count + 1, sizeof(*sorted));

    for (size_t i = 0; i < count; i++)
        sorted[i] = &request->headers[i];
    qsort(sorted, count, sizeof(*sorted), compare_headers);

    buf_printf(out, "%s\n%s\n", request->method, request->path);
    sigv4_canonical_query(out, request->query);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && strcasecmp(sorted[i - 1]->name, sorted[i]->name) == 0) {
            buf_putc(out, ',');
        } else {
            buf_putc(out, '\n');
            append_lower(out, sorted[i]->name);
            buf_putc(out, ':');
            buf_puts(names, i > 0 ? ";" : "");
            append_lower(names, sorted[i]->name);
        }
        sigv4_canonical_value(out, sorted[i]->value);
    }
    buf_printf(out, "\n\n%s\n%s", buf_text(names), request->payload_hash);
}

void sigv4_canonical_request(struct buf *out, const struct sigv4_request *request)
{
    CLEANUP(buf_done) struct buf names = {0};

    canonicalise(out, &names, request);
}

static struct digest keyed(const struct digest *key, const char *text)
{
    return digest_hmac(key->bytes, sizeof(key->bytes), text, strlen(text));
}

struct digest sigv4_key(const char *secret, const struct sigv4_scope *scope)
{
    CLEANUP(freep) char *seed = xasprintf("AWS4%s", secret);
    struct digest key =
        digest_hmac(seed, strlen(seed), scope->time, strnlen(scope->time, DATE_BYTES));

    key = keyed(&key, scope->region);
    key = keyed(&key, scope->service);
    return keyed(&key, SCOPE_END);
}

static void append_scope(struct buf *out, const struct sigv4_scope *scope)
{
    buf_printf(out, "%.*s/%s/%s/" SCOPE_END, DATE_BYTES, scope->time, scope->region,
               scope->service);
}

/* Every string to sign is an algorithm, the time, the scope and some digests, one a line. */
static struct digest sign_digests(const struct digest *key, const struct sigv4_scope *scope,
                                  const char *algorithm, const struct digest *digests, size_t count)
{
    CLEANUP(buf_done) struct buf text = {0};

    buf_printf(&text, "%s\n%s\n", algorithm, scope->time);
    append_scope(&text, scope);
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "\n%s", digest_hex(&digests[i]).text);
    return keyed(key, text.data);
}

static struct digest sign_request(const struct digest *key, const struct sigv4_scope *scope,
                                  const struct sigv4_request *request, struct buf *names)
{
    CLEANUP(buf_done) struct buf canonical = {0};

    canonicalise(&canonical, names, request);
    struct digest hash = digest_of(canonical.data, canonical.length);
    return sign_digests(key, scope, SIGV4_ALGORITHM, &hash, 1);
}

struct digest sigv4_sign(const struct digest *key, const struct sigv4_scope *scope,
                         const struct sigv4_request *request)
{
    CLEANUP(buf_done) struct buf names = {0};

    return sign_request(key, scope, request, &names);
}

struct digest sigv4_sign_chunk(const struct digest *key, const struct sigv4_scope *scope,
                               const struct digest *previous, const struct digest *data_hash)
{
    const struct digest digests[] = {*previous, digest_of("", 0), *data_hash};

    return sign_digests(key, scope, SIGV4_ALGORITHM "-PAYLOAD", digests, ARRAY_LEN(digests));
}

struct digest sigv4_sign_trailer(const struct digest *key, const struct sigv4_scope *scope,
                                 const struct digest *previous, const struct digest *trailer_hash)
{
    const struct digest digests[] = {*previous, *trailer_hash};

    return sign_digests(key, scope, SIGV4_ALGORITHM "-TRAILER", digests, ARRAY_LEN(digests));
}

bool sigv4_matches(const struct digest *signature, const char *claimed)
{
    struct digest_text wanted = digest_hex(signature);

    return strlen(claimed) == sizeof(wanted.text) - 1 &&
           CRYPTO_memcmp(wanted.text, claimed, sizeof(wanted.text)) == 0;
}

void sigv4_authorization(struct buf *out, const char *access_key_id, const char *secret,
                         const struct sigv4_scope *scope, const struct sigv4_request *request)
{
    CLEANUP(buf_done) struct buf names = {0};
    struct digest key = sigv4_key(secret, scope);
    struct digest signature = sign_request(&key, scope, request, &names);

    buf_printf(out, SIGV4_ALGORITHM " Credential=%s/", access_key_id);
    append_scope(out, scope);
    buf_printf(out, ", SignedHeaders=%s, Signature=%s", buf_text(&names),
               digest_hex(&signature).text);
}
