#include "lib/store/s3_request.h"

#include "lib/clock.h"
#include "lib/location.h"
#include "lib/store/s3_internal.h"

/* Host, date, payload hash and session token. */
#define OWN_HEADERS_MAX 4

bool store_is_s3(const struct store *store)
{
    return store->driver == &s3_driver;
}

const char *s3_bucket(const struct store *store)
{
    return s3_of(store)->bucket;
}

const char *s3_key(const struct store *store, const char *location)
{
    return location_relative(s3_of(store)->bucket_location, location);
}

int64_t s3_timeout_ms(const struct store *store)
{
    return s3_of(store)->timeout_ms;
}

enum s3_freshness s3_credentials_freshness(struct store *store)
{
    return keyring_freshness(s3_of(store)->keyring);
}

int s3_credentials_refresh(struct store *store, struct error *err)
{
    return keyring_refresh(s3_of(store)->keyring, clock_steady_ms() + s3_timeout_ms(store), err);
}

static int list_signed_headers(const struct credentials *credentials,
                               const struct sigv4_scope *scope, const struct sigv4_request *request,
                               struct curl_slist **ret_headers, struct error *err)
{
    CLEANUP(curl_slist_free_allp) struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    CLEANUP(buf_done) struct buf authorization = {0};

    for (size_t i = 0; i < request->header_count; i++)
        if (transport_add_header(&headers, request->headers[i].name, request->headers[i].value,
                                 err) < 0)
            return -1;
    sigv4_authorization(&authorization, credentials->access_key_id, credentials->secret_access_key,
                        scope, request);
    if (transport_add_header(&headers, "Authorization", authorization.data, err) < 0)
        return -1;
    *ret_headers = TAKE(headers);
    return 0;
}

int s3_request_sign(const struct s3_store *s3, const struct credentials *credentials,
                    const struct s3_request *request, CURL *curl, struct curl_slist **ret_headers,
                    struct error *err)
{
    const char *payload_hash = request->payload_hash ? request->payload_hash : SIGV4_EMPTY_PAYLOAD;
    struct sigv4_time now = sigv4_time_format(clock_wall_ms());
    CLEANUP(buf_done) struct buf url = {0};
    CLEANUP(freep) struct sigv4_header *headers = NULL;
    size_t count = 0;

    buf_printf(&url, "%s://%s", s3->uses_tls ? "https" : "http", s3->host);
    size_t path_at = url.length;
    if (s3->bucket_in_path)
        buf_printf(&url, "/%s", s3->bucket);
    if (!s3->bucket_in_path || *request->key)
        buf_putc(&url, '/');
    uri_encode(&url, request->key, "/");

    headers = xcalloc(OWN_HEADERS_MAX + request->header_count, sizeof(*headers));
    headers[count++] = (struct sigv4_header){"Host", s3->host};
    headers[count++] = (struct sigv4_header){"X-Amz-Date", now.text};
    headers[count++] = (struct sigv4_header){"X-Amz-Content-Sha256", payload_hash};
    if (credentials->session_token)
        headers[count++] =
            (struct sigv4_header){"X-Amz-Security-Token", credentials->session_token};
    for (size_t i = 0; i < request->header_count; i++)
        headers[count++] = request->headers[i];

    struct sigv4_scope scope = {.time = now.text, .region = s3->region, .service = "s3"};
    struct sigv4_request signable = {
        .method = request->method,
        .path = url.data + path_at,
        .query = request->query,
        .headers = headers,
        .header_count = count,
        .payload_hash = payload_hash,
    };
    if (list_signed_headers(credentials, &scope, &signable, ret_headers, err) < 0)
        return -1;

    if (request->query && request->query->count > 0)
        buf_putc(&url, '?');
    sigv4_canonical_query(&url, request->query);
    transport_configure(curl, request->method, url.data, s3->ca_file, s3->timeout_ms);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, *ret_headers);
    return 0;
}

int s3_request_prepare(struct store *store, const struct s3_request *request, CURL *curl,
                       struct curl_slist **ret_headers, struct error *err)
{
    CLEANUP(credentials_done) struct credentials credentials = {0};

    if (!keyring_copy(s3_of(store)->keyring, &credentials))
        return error_set(err, ERR_STORE_UNAVAILABLE, "the credentials for %s need a refresh",
                         store->root);
    return s3_request_sign(s3_of(store), &credentials, request, curl, ret_headers, err);
}
