#include "daemon/fronts/gateway/parent_folder.h"

#include <string.h>

#include "lib/location.h"

static const char *prefix_of(const struct s3_call *call)
{
    const char *prefix = uri_query_get(&call->query, "prefix");

    return prefix ? prefix : "";
}

/* The rest of the key's location, if the listing is of a folder above it; else NULL. */
static const char *below_prefix(const struct s3_call *call)
{
    CLEANUP(freep) char *folder = xasprintf("s3://%s/%s", call->target.bucket, prefix_of(call));

    return text_ends_with(folder, "/") ? text_after(call->holder->terms.location, folder) : NULL;
}

/* Whoever asks for more keys wants the contents, and is better refused than shown a part. */
static bool asks_whether_folder_exists(const struct s3_call *call)
{
    const char *keys_max = uri_query_get(&call->query, "max-keys");

    return (text_equal(keys_max, "1") || text_equal(keys_max, "2")) &&
           text_equal(uri_query_get(&call->query, "delimiter"), "/") &&
           !uri_query_get(&call->query, "marker") && !uri_query_get(&call->query, "start-after") &&
           !uri_query_get(&call->query, "continuation-token");
}

bool parent_folder_is_asked(const struct s3_call *call)
{
    if (!call->holder)
        return false;
    if (call->operation->id == OP_LIST_OBJECTS)
        return asks_whether_folder_exists(call) && below_prefix(call);
    if (call->operation->id != OP_HEAD_OBJECT)
        return false;

    const char *rest = location_relative(call->target.location, call->holder->terms.location);
    return rest && *rest;
}

static void append_prefix(struct buf *out, const char *prefix, bool encoded)
{
    CLEANUP(buf_done) struct buf text = {0};

    if (encoded)
        uri_encode(&text, prefix, "/");
    xml_element(out, "Prefix", encoded ? buf_text(&text) : prefix);
}

static void list_next_folder(struct s3_call *call)
{
    const char *rest = below_prefix(call);
    CLEANUP(freep)
    char *next = xasprintf("%s%.*s/", prefix_of(call), (int)strcspn(rest, "/"), rest);
    bool encoded = text_equal(uri_query_get(&call->query, "encoding-type"), "url");
    struct buf content = {0};

    xml_element(&content, "Name", call->target.bucket);
    append_prefix(&content, prefix_of(call), encoded);
    xml_element(&content, "MaxKeys", uri_query_get(&call->query, "max-keys"));
    if (encoded)
        xml_element(&content, "EncodingType", "url");
    buf_puts(&content, "<Delimiter>/</Delimiter><KeyCount>1</KeyCount>"
                       "<IsTruncated>false</IsTruncated><CommonPrefixes>");
    append_prefix(&content, next, encoded);
    buf_puts(&content, "</CommonPrefixes>");
    s3_call_reply_xml(call, "ListBucketResult", &content);
}

void parent_folder_answer(struct s3_call *call)
{
    if (call->operation->id == OP_LIST_OBJECTS)
        list_next_folder(call);
    else
        s3_call_reply_error(call, 404, "NoSuchKey", "a folder is not an object");
}
