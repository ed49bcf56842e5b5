#include "daemon/fronts/links/links.h"

#include "daemon/fronts/links/download.h"
#include "daemon/fronts/links/link.h"

static int file_get(struct front_call *call, struct error *err)
{
    char *const *slots = api_of(call)->slots;

    if (link_authorize(call, slots[0], slots[1], err) < 0 ||
        storages_find(call->services->storages, call->location, &call->storage, err) < 0)
        return -1;
    return download_start(call, err);
}

json_t *links_describe_error(UNUSED const struct front_call *call, const struct error *err,
                             UNUSED unsigned *status)
{
    return json_pack("{ss ss}", "errorCode", err->kind->code, "message", err->message);
}

/* The link is the credential. */
static const struct api_route link_routes[] = {
    {"GET", "/{table}/{path*}", ACCESS_PUBLIC, 0, file_get, "download", EFFECT_NONE},
    {"HEAD", "/{table}/{path*}", ACCESS_PUBLIC, 0, file_get, "download", EFFECT_NONE},
    {0},
};

const struct api links_api = {
    .title = "file link",
    .prefix = LINK_PREFIX,
    .routes = link_routes,
    .front = "sharing",
    .describe_error = links_describe_error,
};
