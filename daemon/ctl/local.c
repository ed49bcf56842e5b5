#include "daemon/ctl/local.h"

#include <string.h>
#include <strings.h>

#include "daemon/config/ini_file.h"
#include "daemon/config/values.h"
#include "daemon/ctl/input.h"

#define LISTEN_DEFAULT "127.0.0.1:7180"

static const char *server_value(const struct ini_file *file, const char *key)
{
    for (size_t i = 0; i < file->count; i++) {
        const struct ini_section *section = &file->sections[i];

        for (size_t k = 0; strcasecmp(section->kind, "server") == 0 && k < section->count; k++)
            if (strcasecmp(section->entries[k].key, key) == 0)
                return section->entries[k].value;
    }
    return NULL;
}

/* NULL if loopback does not reach it. */
static const char *loopback_host(const struct listen_address *address)
{
    if (text_equal(address->host, "0.0.0.0") || text_equal(address->host, "localhost"))
        return "127.0.0.1";
    if (text_equal(address->host, "::"))
        return "::1";
    return listen_address_is_loopback(address) ? address->host : NULL;
}

static char *configured_url(const char *config_path)
{
    CLEANUP(ini_file_done) struct ini_file file = {0};
    struct listen_address address = {0};
    struct error ignored;

    if (ini_file_read(&file, config_path, &ignored) < 0)
        return NULL;
    const char *listen = server_value(&file, "listen");
    if (value_listen_address(listen ? listen : LISTEN_DEFAULT, &address, &ignored) < 0)
        return NULL;

    const char *host = loopback_host(&address);
    char *url = NULL;
    if (host)
        url = xasprintf(strchr(host, ':') ? "%s://[%s]:%u" : "%s://%s:%u",
                        server_value(&file, "tls_cert") ? "https" : "http", host, address.port);
    free(address.host);
    return url;
}

bool local_find(const char *config_path, const char *url, struct local *local)
{
    CLEANUP(freep) char *secret_path = NULL;
    CLEANUP(buf_done) struct buf secret = {0};
    struct error ignored;

    local->url = configured_url(config_path);
    if (!local->url)
        return false;
    const char *rest = url ? text_after(url, local->url) : "";
    if (!rest || rest[strspn(rest, "/")] != '\0' ||
        value_path("admin.secret", config_path, &secret_path, &ignored) < 0 ||
        input_read(secret_path, &secret, &ignored) < 0)
        return false;
    local->secret = xstrdup(input_text(&secret));
    return true;
}

void local_done(struct local *local)
{
    free(local->url);
    free(local->secret);
}
