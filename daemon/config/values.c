#include "daemon/config/values.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/catalog/name.h"
#include "lib/buf.h"
#include "lib/clock.h"
#include "lib/location.h"

#define DIGITS "0123456789"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS ".-_"

/* A table of them ends with a NULL text. */
struct word {
    const char *text;
    int64_t value;
};

static const struct word *find_word(const struct word *words, const char *text)
{
    for (; words->text; words++)
        if (strcasecmp(words->text, text) == 0)
            return words;
    return NULL;
}

static int expected(const char *what, const char *text, struct error *err)
{
    return error_set(err, ERR_INVALID_ARGUMENT, "expected %s, not '%.100s'", what, text);
}

static void replace(char **slot, char *text)
{
    free(*slot);
    *slot = text;
}

int value_boolean(const char *text, bool *ret_value, struct error *err)
{
    static const struct word words[] = {{"true", 1}, {"yes", 1}, {"on", 1}, {"1", 1}, {"false", 0},
                                        {"no", 0},   {"off", 0}, {"0", 0},  {0}};
    const struct word *word = find_word(words, text);

    if (!word)
        return expected("true or false", text, err);
    *ret_value = word->value != 0;
    return 0;
}

/* A decimal number times its unit, or -1. */
static double parse_quantity(const char *text, const struct word *units)
{
    size_t length = strspn(text, DIGITS ".");
    CLEANUP(freep) char *digits = xmemdup(text, length);
    const struct word *unit = find_word(units, text + length + strspn(text + length, " "));
    char *end = NULL;
    double number = strtod(digits, &end);

    return length > 0 && *end == '\0' && unit ? round(number * (double)unit->value) : -1;
}

static const struct word time_units[] = {{"", MS_PER_SECOND},
                                         {"ms", 1},
                                         {"s", MS_PER_SECOND},
                                         {"sec", MS_PER_SECOND},
                                         {"second", MS_PER_SECOND},
                                         {"seconds", MS_PER_SECOND},
                                         {"m", MS_PER_MINUTE},
                                         {"min", MS_PER_MINUTE},
                                         {"minute", MS_PER_MINUTE},
                                         {"minutes", MS_PER_MINUTE},
                                         {"h", MS_PER_HOUR},
                                         {"hour", MS_PER_HOUR},
                                         {"hours", MS_PER_HOUR},
                                         {"d", MS_PER_DAY},
                                         {"day", MS_PER_DAY},
                                         {"days", MS_PER_DAY},
                                         {0}};

int value_duration(const char *text, int64_t *ret_ms, struct error *err)
{
    double ms = parse_quantity(text, time_units);

    if (ms < DURATION_MS_MIN || ms > MS_PER_DAY)
        return expected("a duration from 10ms to 24h, such as 500ms, 10s or 2m", text, err);
    *ret_ms = (int64_t)ms;
    return 0;
}

int value_period(const char *text, int64_t *ret_ms, struct error *err)
{
    double ms = parse_quantity(text, time_units);

    if (ms < DURATION_MS_MIN || ms > PERIOD_MS_MAX)
        return expected("a duration from 10ms to 3650d, such as 30m, 12h or 7d", text, err);
    *ret_ms = (int64_t)ms;
    return 0;
}

int value_count(const char *text, unsigned *ret_count, struct error *err)
{
    int64_t count = 0;

    if (!text_to_int64(text, &count) || count < 1 || count > COUNT_MAX)
        return expected("a whole number from 1 to 1000000", text, err);
    *ret_count = (unsigned)count;
    return 0;
}

int value_percent(const char *text, unsigned *ret_percent, struct error *err)
{
    static const struct word units[] = {{"%", 1}, {0}};
    double percent = parse_quantity(text, units);

    if (percent < 1 || percent > 100)
        return expected("a share from 1% to 100%", text, err);
    *ret_percent = (unsigned)percent;
    return 0;
}

int value_size(const char *text, size_t *ret_bytes, struct error *err)
{
    static const struct word units[] = {{"", 1},
                                        {"B", 1},
                                        {"kB", 1000},
                                        {"MB", 1000000},
                                        {"GB", 1000000000},
                                        {"TB", 1000000000000},
                                        {"K", 1LL << 10},
                                        {"KiB", 1LL << 10},
                                        {"M", 1LL << 20},
                                        {"MiB", 1LL << 20},
                                        {"G", 1LL << 30},
                                        {"GiB", 1LL << 30},
                                        {"T", 1LL << 40},
                                        {"TiB", 1LL << 40},
                                        {0}};
    double bytes = parse_quantity(text, units);

    if (bytes < 0 || bytes >= (double)(SIZE_MAX >> 1))
        return expected("a size such as 512MB or 2GiB", text, err);
    *ret_bytes = (size_t)bytes;
    return 0;
}

int value_addressing(const char *text, enum s3_addressing *ret_addressing, struct error *err)
{
    static const struct word words[] = {{"auto", S3_ADDRESSING_AUTO},
                                        {"path", S3_ADDRESSING_PATH},
                                        {"virtual", S3_ADDRESSING_VIRTUAL},
                                        {0}};
    const struct word *word = find_word(words, text);

    if (!word)
        return expected("auto, path or virtual", text, err);
    *ret_addressing = (enum s3_addressing)word->value;
    return 0;
}

/* Splits `host`, `host:port` or `[IPv6]:port`. *ret_port is -1 where there is none. */
static char *split_host(const char *text, int64_t *ret_port)
{
    bool bracketed = *text == '[';
    size_t length = strspn(text + bracketed, bracketed ? HOST_CHARACTERS ":" : HOST_CHARACTERS);
    const char *rest = text + bracketed + length;

    *ret_port = -1;
    if (length == 0 || (bracketed && *rest++ != ']'))
        return NULL;
    if (*rest &&
        (*rest != ':' || !text_to_int64(rest + 1, ret_port) || (uint64_t)*ret_port > UINT16_MAX))
        return NULL;
    return xmemdup(text + bracketed, length);
}

int value_endpoint(const char *text, char **endpoint, struct error *err)
{
    const char *scheme =
        strncasecmp(text, "http://", strlen("http://")) == 0 ? "http://" : "https://";
    size_t skip = strlen(scheme);

    if (strncasecmp(text, scheme, skip) == 0) {
        size_t length = strcspn(text + skip, "/");
        const char *path = text + skip + length;
        CLEANUP(freep) char *authority = xmemdup(text + skip, length);
        int64_t port = 0;
        CLEANUP(freep) char *host = split_host(authority, &port);

        if (host && port != 0 && path[strspn(path, "/")] == '\0') {
            replace(endpoint, xasprintf("%s%s", scheme, authority));
            return 0;
        }
    }
    /* The text is not shown: a URL may hold a password. */
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "expected http://host[:port] or https://host[:port], with no user or path");
}

bool is_http_url(const char *text)
{
    const char *rest = text_after(text, text_after(text, "https") ? "https://" : "http://");
    CURLU *parsed = curl_url();
    bool valid = rest && *rest != '/' && curl_url_set(parsed, CURLUPART_URL, text, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return valid;
}

int value_listen_address(const char *text, struct listen_address *address, struct error *err)
{
    int64_t port = 0;
    CLEANUP(freep) char *host = split_host(text, &port);
    struct in6_addr parsed;

    if (!host || port < 0 ||
        (strcmp(host, "localhost") != 0 && inet_pton(AF_INET, host, &parsed) != 1 &&
         inet_pton(AF_INET6, host, &parsed) != 1))
        return expected("a numeric address or localhost, and a port, such as 127.0.0.1:7180 or "
                        "[::1]:7180",
                        text, err);
    replace(&address->host, TAKE(host));
    address->port = (unsigned)port;
    return 0;
}

bool listen_address_is_loopback(const struct listen_address *address)
{
    struct in_addr v4;
    struct in6_addr v6;

    if (inet_pton(AF_INET, address->host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, address->host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcmp(address->host, "localhost") == 0;
}

/* `path` is "" for the root. The parent of a symbolic link is its target's, as for the kernel. */
static void step_up(struct buf *path)
{
    CLEANUP(freep) char *real = realpath(buf_text(path), NULL);

    if (real) {
        buf_truncate(path, 0);
        buf_puts(path, real);
    }
    const char *slash = strrchr(buf_text(path), '/');
    buf_truncate(path, slash ? (size_t)(slash - buf_text(path)) : 0);
}

/* Follows the first `length` bytes of `text` from `path`. */
static int walk(struct buf *path, const char *text, size_t length, struct error *err)
{
    CLEANUP(freep) char *copy = xmemdup(text, length);

    if (*copy == '/') {
        buf_truncate(path, 0);
    } else if (!path->data) {
        CLEANUP(freep) char *here = getcwd(NULL, 0);
        if (!here)
            return error_set(err, ERR_INVALID_ARGUMENT, "cannot find the working directory: %s",
                             strerror(errno));
        buf_puts(path, here[1] ? here : "");
    }
    buf_reserve(path, 0);
    for (char *rest = copy, *segment; (segment = strsep(&rest, "/"));) {
        if (strcmp(segment, "..") == 0)
            step_up(path);
        else if (*segment && strcmp(segment, ".") != 0)
            buf_printf(path, "/%s", segment);
    }
    return 0;
}

int value_path(const char *text, const char *beside, char **path, struct error *err)
{
    CLEANUP(buf_done) struct buf walked = {0};
    const char *start = beside ? beside : "";
    const char *slash = strrchr(start, '/');
    size_t start_length = slash ? (size_t)(slash - start) + 1 : 0;

    if (*text == '\0' || strstr(text, "://"))
        return error_set(err, ERR_INVALID_ARGUMENT, "expected a path on this machine");
    if (strcmp(text, "~") == 0 || text_after(text, "~/")) {
        start = getenv("HOME");
        if (!start || *start != '/')
            return error_set(err, ERR_INVALID_ARGUMENT, "'~' needs HOME to be set");
        start_length = strlen(start);
        text += strspn(text + 1, "/") + 1;
    }
    if ((*text != '/' && walk(&walked, start, start_length, err) < 0) ||
        walk(&walked, text, strlen(text), err) < 0)
        return -1;
    replace(path, xstrdup(walked.length > 0 ? walked.data : "/"));
    return 0;
}

int value_location(const char *text, const char *beside, char **location, struct error *err)
{
    CLEANUP(freep) char *path = NULL;
    char *parsed = NULL;

    if ((*text == '.' || *text == '~') && value_path(text, beside, &path, err) < 0)
        return -1;
    if (location_parse(path ? path : text, &parsed, err) < 0) {
        if (strchr(text, '@'))
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "expected s3://bucket/path or file:///path, with no keys in it");
        return -1;
    }
    replace(location, parsed);
    return 0;
}

/* The next item of a comma-separated list that is not blank, or NULL. It cuts the list up. */
static char *next_item(char **rest)
{
    while (*rest) {
        char *item = text_trim(strsep(rest, ","));
        if (*item)
            return item;
    }
    return NULL;
}

static int parse_grant(char *text, struct grant *grant, struct error *err)
{
    static const struct word verbs[] = {
        {"read", VERB_READ}, {"write", VERB_WRITE}, {"admin", VERB_ADMIN}, {0}};
    char *target = text;
    const struct word *verb = find_word(verbs, text_trim(strsep(&target, ":")));

    if (!verb || !target)
        return expected("a grant that starts with read:, write: or admin:", text, err);
    target = text_trim(target);
    grant->verb = (enum verb)verb->value;

    if (!strchr(target, '/')) {
        grant->scope = strcmp(target, "*") == 0 ? GRANT_EVERYTHING : GRANT_NAMES;
        return table_pattern_parse(target, &grant->target, err);
    }
    grant->scope = GRANT_LOCATION;
    if (*target == '.' || *target == '~')
        return expected("a whole location", target, err);
    if (value_location(target, NULL, &grant->target, err) < 0)
        return -1;
    if (strchr(target, '*'))
        return expected("a location without '*', since it covers all inside it", target, err);
    for (const struct word *other = verbs; other->text; other++) {
        CLEANUP(freep) char *start = xasprintf(" %s:", other->text);
        if (strcasestr(target, start))
            return expected("a comma between grants", target, err);
    }
    return 0;
}

int value_grants(const char *text, struct principal *principal, struct error *err)
{
    CLEANUP(freep) char *list = xstrdup(text);
    size_t capacity = principal->grant_count;

    for (char *rest = list, *item; (item = next_item(&rest));) {
        principal->grants = array_grow(principal->grants, principal->grant_count, &capacity,
                                       sizeof(*principal->grants));
        struct grant *grant = &principal->grants[principal->grant_count++];
        *grant = (struct grant){0};
        if (parse_grant(item, grant, err) < 0)
            return -1;
    }
    return 0;
}

int value_table_patterns(const char *text, struct text_list *patterns, struct error *err)
{
    CLEANUP(freep) char *list = xstrdup(text);

    for (char *rest = list, *item; (item = next_item(&rest));) {
        char *pattern = NULL;
        if (table_pattern_parse(item, &pattern, err) < 0)
            return -1;
        text_list_add(patterns, pattern);
    }
    return patterns->count > 0 ? 0 : expected("table patterns between commas", text, err);
}

int value_names(const char *text, struct text_list *names, struct error *err)
{
    CLEANUP(freep) char *list = xstrdup(text);

    for (char *rest = list, *item; (item = next_item(&rest));) {
        if (text_list_has(names, item))
            return expected("each name once", text, err);
        text_list_add(names, xstrdup(item));
    }
    return names->count > 0 ? 0 : expected("names between commas", text, err);
}

int value_log_format(const char *text, enum log_format *ret_format, struct error *err)
{
    static const struct word formats[] = {
        {"text", LOG_FORMAT_TEXT}, {"json", LOG_FORMAT_JSON}, {0}};
    const struct word *word = find_word(formats, text);

    if (!word)
        return expected("text or json", text, err);
    *ret_format = (enum log_format)word->value;
    return 0;
}

int value_optimizer(const char *text, enum optimizer *ret_optimizer, struct error *err)
{
    static const struct word optimizers[] = {
        {"deltad", OPTIMIZER_DELTAD}, {"spark", OPTIMIZER_SPARK}, {0}};
    const struct word *word = find_word(optimizers, text);

    if (!word)
        return expected("deltad or spark", text, err);
    *ret_optimizer = (enum optimizer)word->value;
    return 0;
}

/* Its errors do not quote the text, which may hold a secret. */
int value_command(const char *text, struct text_list *words, struct error *err)
{
    for (const char *at = text; *(at += strspn(at, " \t"));) {
        CLEANUP(buf_done) struct buf word = {0};
        char quote = '\0';

        for (; *at && (quote || !strchr(" \t", *at)); at++) {
            if (*at == quote)
                quote = '\0';
            else if (!quote && strchr("'\"", *at))
                quote = *at;
            else
                buf_putc(&word, *at);
        }
        if (quote)
            return error_set(err, ERR_INVALID_ARGUMENT, "a quote is not closed");
        text_list_add(words, xstrdup(buf_text(&word)));
    }
    const char *program = words->count > 0 ? words->items[0] : "";
    if (*program == '\0' || (*program != '/' && strchr(program, '/')))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "expected a program's absolute path, or its name on the PATH");
    return 0;
}
