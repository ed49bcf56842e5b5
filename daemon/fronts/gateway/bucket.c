#include "daemon/fronts/gateway/bucket.h"

#include "lib/clock.h"

void bucket_list(struct s3_call *call)
{
    const struct storages *storages = call->services->storages;
    CLEANUP(text_list_done) struct text_list names = {0};
    struct buf content = {0};

    for (size_t i = 0; i < storages->count; i++) {
        const struct store *store = storages->items[i].store;
        if (store_is_s3(store) && !text_list_has(&names, s3_bucket(store)))
            text_list_add(&names, xstrdup(s3_bucket(store)));
    }
    text_list_sort(&names);

    buf_puts(&content, "<Owner><ID>deltad</ID><DisplayName>deltad</DisplayName></Owner><Buckets>");
    for (size_t i = 0; i < names.count; i++) {
        buf_puts(&content, "<Bucket>");
        xml_element(&content, "Name", names.items[i]);
        xml_element(&content, "CreationDate", time_format(0).text);
        buf_puts(&content, "</Bucket>");
    }
    buf_puts(&content, "</Buckets>");
    s3_call_reply_xml(call, "ListAllMyBucketsResult", &content);
}

/* Any region will do here, so a client is told the one that it signed for, and stays with it. */
static const char *region_of(const struct s3_call *call)
{
    return call->signature.verified ? call->signature.scope.region : "us-east-1";
}

void bucket_head(struct s3_call *call)
{
    http_add_header(call->exchange, "x-amz-bucket-region", region_of(call));
    http_reply(call->exchange, 200, NULL, NULL);
    s3_call_free(call);
}

/* S3 spells us-east-1 as nothing. */
void bucket_location(struct s3_call *call)
{
    struct buf content = {0};

    if (!text_equal(region_of(call), "us-east-1"))
        xml_escape(&content, region_of(call));
    s3_call_reply_xml(call, "LocationConstraint", &content);
}

void bucket_create(struct s3_call *call)
{
    s3_call_refuse(call, ERR_S3_BUCKET_OWNED, "bucket '%s' exists, and deltad serves it",
                   call->target.bucket);
}
