#include "lib/store/credential_chain.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "lib/clock.h"
#include "lib/json.h"
#include "lib/store/profile.h"
#include "lib/store/transport.h"
#include "lib/text.h"
#include "lib/uri.h"
#include "lib/xml.h"

#define REPLY_BYTES_MAX (256 * KIB)
/* Metadata services are on the local link, so one that is slower to accept is not there. */
#define LOCAL_CONNECT_MS 1000
#define ECS_HOST "169.254.170.2"
#define IMDS_ENDPOINT "http://169.254.169.254"
#define IMDS_ROLES_PATH "/latest/meta-data/iam/security-credentials/"
#define IMDS_TOKEN_SECONDS "300"

/* One walk down the chain. */
struct fetch {
    const struct chain_options *options;
    int64_t deadline_ms;
    struct channel *channel;
    struct buf reply; /* of the last request */
    long status;
    struct credentials found;
};

struct query {
    const char *method;
    const char *url;
    const char *header_name;
    const char *header_value; /* NULL for no header */
    const char *body;
    const char *ca_file;
    bool is_local;
};

struct credentials credentials_make(const char *access_key_id, const char *secret_access_key,
                                    const char *session_token, int64_t expires_ms)
{
    return (struct credentials){
        .access_key_id = xstrdup(access_key_id),
        .secret_access_key = xstrdup(secret_access_key),
        .session_token = session_token && *session_token ? xstrdup(session_token) : NULL,
        .expires_ms = expires_ms,
    };
}

void credentials_done(struct credentials *credentials)
{
    free(credentials->access_key_id);
    free(credentials->secret_access_key);
    free(credentials->session_token);
    *credentials = (struct credentials){0};
}

const char *aws_domain(const char *region)
{
    return text_after(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

/* `expiration` is NULL for keys that do not expire. */
static int accept_keys(struct fetch *fetch, const char *id, const char *secret, const char *token,
                       const char *expiration, struct error *err)
{
    struct parsed_time time = {0};

    if (!id || !*id || !secret || !*secret)
        return error_set(err, ERR_STORE_REFUSED, "the access key id or its secret is missing");
    if (expiration && !time_parse(expiration, &time))
        return error_set(err, ERR_STORE_REFUSED, "the expiration is not a time");
    int64_t expires_ms = expiration ? time.epoch_us / US_PER_MS : INT64_MAX;
    if (expires_ms <= clock_wall_ms())
        return error_set(err, ERR_STORE_REFUSED,
                         "they expired at %s; is this machine's clock right?",
                         time_format(expires_ms).text);
    fetch->found = credentials_make(id, secret, token, expires_ms);
    return 0;
}

/* Fails unless the answer is 200. */
static int ask(struct fetch *fetch, const struct query *query, struct error *err)
{
    CLEANUP(curl_slist_free_allp) struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    struct exchange exchange = {
        .body = query->body,
        .body_length = query->body ? strlen(query->body) : 0,
        .deadline_ms = fetch->deadline_ms,
        .reply = &fetch->reply,
        .reply_bytes_max = REPLY_BYTES_MAX,
    };

    if (query->header_value &&
        transport_add_header(&headers, query->header_name, query->header_value, err) < 0)
        return -1;
    if (!fetch->channel)
        fetch->channel = channel_new();
    CURL *curl = fetch->channel->curl;
    curl_easy_reset(curl);
    transport_configure(curl, query->method, query->url, query->ca_file,
                        query->is_local ? LOCAL_CONNECT_MS : INT64_MAX);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    if (query->is_local)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");

    buf_truncate(&fetch->reply, 0);
    buf_reserve(&fetch->reply, 0);
    int result = channel_exchange(fetch->channel, &exchange, err);
    fetch->status = exchange.status;
    if (result < 0 || exchange.status == 200)
        return result;
    bool passing = exchange.status == 429 || exchange.status >= 500;
    return error_set(err, passing ? ERR_STORE_UNAVAILABLE : ERR_STORE_REFUSED, "HTTP %ld",
                     exchange.status);
}

/* The container's and the instance's endpoints answer alike. */
static int accept_json(struct fetch *fetch, struct error *err)
{
    json_t *object = NULL;

    /* The parser's own message would quote the text. */
    if (json_parse_object(fetch->reply.data, fetch->reply.length, &object, err) < 0)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the reply is not a JSON object");
    int result = accept_keys(
        fetch, json_get_text(object, "AccessKeyId"), json_get_text(object, "SecretAccessKey"),
        json_get_text(object, "Token"), json_get_text(object, "Expiration"), err);
    json_decref(object);
    return result;
}

static int explain_sts_refusal(const struct fetch *fetch, const char *token, struct error *err)
{
    CLEANUP(xml_freep) struct xml_node *root = NULL;
    struct error ignored;

    if (xml_parse(fetch->reply.data, fetch->reply.length, &root, &ignored) < 0)
        return -1;
    const char *code = xml_text(xml_child(root, "Error"), "Code");
    const char *message = xml_text(xml_child(root, "Error"), "Message");
    if (!code)
        return -1;
    CLEANUP(freep) char *text = xasprintf("%s: %s", code, message ? message : "");
    mask_secret(text, token);
    bool passing = text_equal(code, "IDPCommunicationError") || text_equal(code, "Throttling");
    return error_set(err, passing ? ERR_STORE_UNAVAILABLE : err->kind, "STS answered %s", text);
}

static int from_web_identity(struct fetch *fetch, const char *token_file, const char *role,
                             const char *session, struct error *err)
{
    const char *endpoint = aws_variable("AWS_ENDPOINT_URL_STS");
    const char *region = fetch->options->region;
    CLEANUP(freep) char *regional = xasprintf("https://sts.%s.%s/", region, aws_domain(region));
    CLEANUP(buf_done) struct buf token_text = {0};
    CLEANUP(buf_done) struct buf form = {0};
    CLEANUP(xml_freep) struct xml_node *root = NULL;

    if (!role)
        return error_set(err, ERR_STORE_REFUSED, "there is a token file but no role ARN");
    /* The token is rotated, so it is read each time. */
    if (aws_read_file(token_file, &token_text, err) < 0)
        return -1;
    const char *token = text_trim(token_text.data);
    buf_puts(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
    uri_encode(&form, role, "");
    buf_puts(&form, "&RoleSessionName=");
    uri_encode(&form, session ? session : "deltad", "");
    buf_puts(&form, "&WebIdentityToken=");
    uri_encode(&form, token, "");

    struct query query = {
        .method = "POST",
        .url = endpoint ? endpoint : regional,
        .header_name = "Content-Type",
        .header_value = "application/x-www-form-urlencoded",
        .body = form.data,
        .ca_file = endpoint ? fetch->options->ca_file : NULL,
    };
    if (ask(fetch, &query, err) < 0)
        return explain_sts_refusal(fetch, token, err);
    if (xml_parse(fetch->reply.data, fetch->reply.length, &root, err) < 0)
        return error_set(err, ERR_STORE_UNAVAILABLE, "STS answered with %s", err->message);
    const struct xml_node *keys =
        xml_child(xml_child(root, "AssumeRoleWithWebIdentityResult"), "Credentials");
    return accept_keys(fetch, xml_text(keys, "AccessKeyId"), xml_text(keys, "SecretAccessKey"),
                       xml_text(keys, "SessionToken"), xml_text(keys, "Expiration"), err);
}

/* Leaves `fetch->found` empty if the profile says nothing of credentials. */
static int from_profile(struct fetch *fetch, const struct profile *profile, struct error *err)
{
    static const char *const unsupported[] = {
        "source_profile", "credential_source", "role_arn",           "sso_session",
        "sso_start_url",  "sso_account_id",    "credential_process", "login_session",
    };
    const char *token_file = profile_get(profile, "web_identity_token_file");
    const char *id = profile_get(profile, "aws_access_key_id");
    const char *secret = profile_get(profile, "aws_secret_access_key");

    if (!profile->found && aws_variable("AWS_PROFILE"))
        return error_set(err, ERR_STORE_REFUSED, "neither AWS file has it");
    if (token_file)
        return from_web_identity(fetch, token_file, profile_get(profile, "role_arn"),
                                 profile_get(profile, "role_session_name"), err);
    for (size_t i = 0; i < ARRAY_LEN(unsupported); i++)
        if (profile_get(profile, unsupported[i]))
            return error_set(err, ERR_STORE_REFUSED,
                             "%s is not supported; use access keys or web_identity_token_file",
                             unsupported[i]);
    if (!id && !secret)
        return 0;
    return accept_keys(fetch, id, secret, profile_get(profile, "aws_session_token"), NULL, err);
}

/* Without TLS, secrets may travel only to this machine or to the agents of ECS and EKS. */
static bool is_safe_container_url(const char *url)
{
    static const char *const hosts[] = {"localhost", "[::1]", ECS_HOST, "169.254.170.23",
                                        "[fd00:ec2::23]"};
    CURLU *parsed = curl_url();
    char *host = NULL;
    struct in_addr address;
    bool safe = text_after(url, "https://");

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK) {
        safe |= inet_pton(AF_INET, host, &address) == 1 &&
                ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
        for (size_t i = 0; i < ARRAY_LEN(hosts); i++)
            safe |= strcasecmp(host, hosts[i]) == 0;
    }
    curl_free(host);
    curl_url_cleanup(parsed);
    return safe;
}

static int from_container(struct fetch *fetch, const char *url, struct error *err)
{
    const char *token_file = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    CLEANUP(buf_done) struct buf token = {0};
    struct query query = {
        .method = "GET",
        .url = url,
        .header_name = "Authorization",
        .header_value = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
        .is_local = !text_after(url, "https://"),
    };

    if (!is_safe_container_url(url))
        return error_set(err, ERR_STORE_REFUSED,
                         "its URL must use https, or name loopback or the ECS or EKS agent");
    if (token_file) {
        if (aws_read_file(token_file, &token, err) < 0)
            return -1;
        query.header_value = text_trim(token.data);
    }
    return ask(fetch, &query, err) < 0 ? -1 : accept_json(fetch, err);
}

static int from_instance(struct fetch *fetch, struct error *err)
{
    const char *endpoint = aws_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    CLEANUP(buf_done) struct buf url = {0};

    buf_puts(&url, endpoint ? endpoint : IMDS_ENDPOINT);
    size_t base_length = url.length - text_ends_with(url.data, "/");
    buf_truncate(&url, base_length);
    buf_puts(&url, "/latest/api/token");
    struct query query = {
        .method = "PUT",
        .url = url.data,
        .header_name = "X-aws-ec2-metadata-token-ttl-seconds",
        .header_value = IMDS_TOKEN_SECONDS,
        .is_local = true,
    };
    if (ask(fetch, &query, err) < 0)
        return -1;

    CLEANUP(freep) char *token = buf_take(&fetch->reply);
    buf_truncate(&url, base_length);
    buf_puts(&url, IMDS_ROLES_PATH);
    query.method = "GET";
    query.url = url.data;
    query.header_name = "X-aws-ec2-metadata-token";
    query.header_value = text_trim(token);
    if (ask(fetch, &query, err) < 0)
        return fetch->status == 404 ? error_set(err, ERR_STORE_REFUSED, "the instance has no role")
                                    : -1;

    fetch->reply.data[strcspn(fetch->reply.data, "\r\n")] = '\0';
    uri_encode(&url, fetch->reply.data, "+=,@");
    query.url = url.data;
    return ask(fetch, &query, err) < 0 ? -1 : accept_json(fetch, err);
}

static int from_platform(struct fetch *fetch, struct error *err)
{
    const char *token_file = aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    const char *relative = aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *disabled = aws_variable("AWS_EC2_METADATA_DISABLED");

    if (token_file) {
        if (from_web_identity(fetch, token_file, aws_variable("AWS_ROLE_ARN"),
                              aws_variable("AWS_ROLE_SESSION_NAME"), err) < 0)
            return error_wrap(err, "credentials from AWS_WEB_IDENTITY_TOKEN_FILE");
    } else if (relative || full) {
        CLEANUP(freep) char *url = relative ? xasprintf("http://" ECS_HOST "%s", relative) : NULL;
        if (from_container(fetch, url ? url : full, err) < 0)
            return error_wrap(err, "credentials from the container's endpoint");
    } else if (disabled && strcasecmp(disabled, "true") == 0) {
        return error_set(err, ERR_STORE_REFUSED,
                         "no AWS credentials in the configuration, the environment or a profile, "
                         "and AWS_EC2_METADATA_DISABLED is set");
    } else if (from_instance(fetch, err) < 0) {
        return error_wrap(err, "no AWS credentials in the configuration, the environment or a "
                               "profile, and none from the instance metadata service");
    }
    return 0;
}

static int walk_chain(struct fetch *fetch, struct error *err)
{
    const char *id = aws_variable("AWS_ACCESS_KEY_ID");
    const char *secret = aws_variable("AWS_SECRET_ACCESS_KEY");
    CLEANUP(profile_done) struct profile profile = {0};

    if (id || secret) {
        if (accept_keys(fetch, id, secret, aws_variable("AWS_SESSION_TOKEN"), NULL, err) < 0)
            return error_wrap(err, "credentials from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        return 0;
    }
    if (profile_load(&profile, err) < 0 || from_profile(fetch, &profile, err) < 0)
        return error_wrap(err, "credentials from AWS profile '%s'", profile.name);
    return fetch->found.access_key_id ? 0 : from_platform(fetch, err);
}

int credential_chain_fetch(const struct chain_options *options, int64_t deadline_ms,
                           struct credentials *ret_credentials, struct error *err)
{
    struct fetch fetch = {.options = options, .deadline_ms = deadline_ms};
    int result = walk_chain(&fetch, err);

    channel_free(fetch.channel);
    buf_done(&fetch.reply);
    if (result == 0)
        *ret_credentials = fetch.found;
    else if (err->kind != ERR_STORE_UNAVAILABLE)
        err->kind = ERR_STORE_REFUSED; /* a missing token file must not read as a missing object */
    return result;
}
