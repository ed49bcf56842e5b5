/* Serves the files of daemon/web. They hold no data, so anyone may have them. */
#include <string.h>

#include "daemon/embedded.h"
#include "daemon/fronts/rest/routes.h"
#include "lib/text.h"

/* Only the daemon's own files and API; and no string can become markup or script. */
#define CONTENT_SECURITY_POLICY                                                         \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "         \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const char *content_type(const char *name)
{
    static const struct {
        const char *suffix;
        const char *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };

    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (text_ends_with(name, types[i].suffix))
            return types[i].type;
    return "application/octet-stream";
}

static int reply_file(struct front_call *call, const char *name, struct error *err)
{
    const struct embedded_file *file = embedded_web;

    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name)
        return error_set(err, ERR_NOT_FOUND, "the dashboard has no file '%.100s'", name);
    http_add_header(call->exchange, "Content-Security-Policy", CONTENT_SECURITY_POLICY);
    http_add_header(call->exchange, "X-Content-Type-Options", "nosniff");
    http_add_header(call->exchange, "Referrer-Policy", "no-referrer");
    /* After an upgrade, a browser must not mix old modules with new. */
    http_add_header(call->exchange, "Cache-Control", "no-cache");
    buf_puts(&call->reply, file->text);
    return call_reply_buffer(call, content_type(name));
}

int get_root(struct front_call *call, struct error *err)
{
    const char *accepted = http_header(call->exchange, "Accept");

    http_add_header(call->exchange, "Vary", "Accept");
    if (accepted && strstr(accepted, "text/html"))
        return reply_file(call, "index.html", err);
    return get_index(call, err);
}

int get_dashboard_file(struct front_call *call, struct error *err)
{
    return reply_file(call, call->name, err);
}
