/* Turns options into a store: where its bucket is, and who signs. */
#include "lib/store/s3.h"

#include <strings.h>
#include <unistd.h>

#include "lib/store/profile.h"
#include "lib/store/s3_internal.h"
#include "lib/text.h"

#define DEFAULT_REGION "us-east-1"
#define DEFAULT_TIMEOUT_MS 30000
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS LABEL_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

static bool consists_of(const char *text, const char *characters)
{
    return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static char *choose_region(const char *configured)
{
    CLEANUP(profile_done) struct profile profile = {0};
    const char *region = configured ? configured : aws_variable("AWS_REGION");
    struct error ignored; /* the chain reports an unreadable profile, if it needs one */

    if (!region)
        region = aws_variable("AWS_DEFAULT_REGION");
    if (!region && profile_load(&profile, &ignored) == 0)
        region = profile_get(&profile, "region");
    return xstrdup(region ? region : DEFAULT_REGION);
}

static bool is_valid_url(const char *url)
{
    CURLU *parsed = curl_url();
    bool valid = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return valid;
}

static int parse_endpoint(struct s3_store *s3, const char *endpoint, struct error *err)
{
    s3->uses_tls = strncasecmp(endpoint, "https://", strlen("https://")) == 0;
    if (!s3->uses_tls && strncasecmp(endpoint, "http://", strlen("http://")) != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "endpoint must start with http:// or https://");

    const char *host = strchr(endpoint, '/') + 2;
    size_t length = strcspn(host, "/");
    s3->host = xmemdup(host, length);
    /* The message does not repeat the endpoint, which may hold a password. */
    if (!consists_of(s3->host, NAME_CHARACTERS ":[]") || strlen(host + length) > 1 ||
        !is_valid_url(endpoint))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "endpoint must be http(s)://host[:port], with no path, query or user");
    return 0;
}

static int locate_bucket(struct s3_store *s3, const struct s3_options *options, struct error *err)
{
    if (!consists_of(s3->region, NAME_CHARACTERS))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' is not the name of a region", s3->region);
    if (!options->endpoint) {
        s3->uses_tls = true;
        s3->host = xasprintf("s3.%s.%s", s3->region, aws_domain(s3->region));
    } else if (parse_endpoint(s3, options->endpoint, err) < 0) {
        return -1;
    }

    /* A wildcard certificate covers one label, so a dotted bucket cannot be in the host. */
    s3->bucket_in_path = options->addressing == S3_ADDRESSING_PATH ||
                         (options->addressing == S3_ADDRESSING_AUTO &&
                          (options->endpoint || !consists_of(s3->bucket, LABEL_CHARACTERS)));
    if (s3->bucket_in_path)
        return 0;
    if (s3->host[0] == '[' || consists_of(s3->host, "0123456789.:"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "virtual-host addressing needs an endpoint with a name, not %s", s3->host);
    CLEANUP(freep) char *service_host = s3->host;
    s3->host = xasprintf("%s.%s", s3->bucket, service_host);
    return 0;
}

static int open_keyring(struct s3_store *s3, const struct s3_options *options, struct error *err)
{
    if (!options->access_key_id != !options->secret_access_key ||
        (options->session_token && !options->access_key_id))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "give both access_key_id and secret_access_key, or no credentials");
    if (options->access_key_id)
        s3->keyring = keyring_new_fixed(credentials_make(
            options->access_key_id, options->secret_access_key, options->session_token, INT64_MAX));
    else
        s3->keyring =
            keyring_new(&(struct chain_options){.region = s3->region, .ca_file = s3->ca_file});
    return 0;
}

static void s3_free(struct store *store)
{
    struct s3_store *s3 = s3_of(store);

    while (s3->idle_count > 0)
        channel_free(s3->idle_channels[--s3->idle_count]);
    pthread_mutex_destroy(&s3->channels_lock);
    keyring_free(s3->keyring);
    free(s3->host);
    free(s3->ca_file);
    free(s3->region);
    free(s3->bucket_location);
    free(s3->bucket);
    free(store->root);
    free(s3);
    curl_global_cleanup();
}

const struct store_driver s3_driver = {
    .stat = s3_stat,
    .get = s3_get,
    .put = s3_put,
    .list = s3_list,
    .remove = s3_remove,
    .upload_begin = s3_upload_begin,
    .upload_write = s3_upload_write,
    .upload_finish = s3_upload_finish,
    .upload_free = s3_upload_free,
    .free = s3_free,
};

int s3_store_new(const char *root, const struct s3_options *options, struct store **ret_store,
                 struct error *err)
{
    const char *bucket = text_after(root, "s3://");

    if (!bucket)
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' is not an s3:// location", root);
    if (options->ca_file && access(options->ca_file, R_OK) < 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot read ca_file %s: %m", options->ca_file);
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(err, ERR_INTERNAL, "libcurl did not start");

    struct s3_store *s3 = xcalloc(1, sizeof(*s3));
    CLEANUP(store_freep) struct store *store = &s3->store;
    *store = (struct store){.driver = &s3_driver, .root = xstrdup(root)};
    pthread_mutex_init(&s3->channels_lock, NULL);
    s3->bucket = xmemdup(bucket, strcspn(bucket, "/"));
    s3->bucket_location = xasprintf("s3://%s", s3->bucket);
    s3->region = choose_region(options->region);
    s3->ca_file = xstrdup(options->ca_file);
    s3->timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
    if (locate_bucket(s3, options, err) < 0 || open_keyring(s3, options, err) < 0)
        return -1;
    *ret_store = TAKE(store);
    return 0;
}
