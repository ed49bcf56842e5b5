#include "daemon/fronts/keys.h"

#include "lib/clock.h"

struct key_terms key_terms_for(const struct front_call *call, const struct table *table,
                               enum verb verb)
{
    const struct config *config = call->services->config;

    return (struct key_terms){.verb = verb,
                              .location = table ? table->location : call->location,
                              .table_id = table ? (char *)table->id.text : "",
                              .expires_ms = clock_wall_ms() + config->vended_key_lifetime_ms};
}

bool key_is_needed(const struct key_terms *terms)
{
    return text_after(terms->location, "s3://") != NULL;
}

struct vended_key key_issue(struct front_call *call, const struct key_terms *terms)
{
    http_add_header(call->exchange, "Cache-Control", "no-store");
    return vending_issue(call->services, call->principal->name,
                         call->by_previous_secret ? call->principal->previous_secret
                                                  : call->principal->secret,
                         terms);
}

char *key_gateway_url(const struct front_call *call)
{
    const struct config *config = call->services->config;
    const char *host = http_header(call->exchange, "Host");

    if (config->s3_public_url)
        return xstrdup(config->s3_public_url);
    if (!host || !*host || !utf8_valid(host, strlen(host)))
        host = "localhost";
    size_t length = *host == '[' ? strcspn(host, "]") + 1 : strcspn(host, ":");
    return xasprintf("%s://%.*s:%u", config->tls_cert ? "https" : "http", (int)length, host,
                     call->services->gateway_port);
}
