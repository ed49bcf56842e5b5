/* ListObjectsV2. Each page has the store's whole timeout. */
#include "lib/clock.h"
#include "lib/store/s3_internal.h"
#include "lib/text.h"

struct pager {
    const struct store_listing *listing;
    char *prefix; /* the folder's key and a slash; "" for the bucket */
    char *token;  /* of the next page */
    bool ended;
};

struct item {
    char *key;
    const struct xml_node *object; /* NULL for a folder */
};

struct page {
    struct item *items;
    size_t count;
    size_t capacity;
};

static void page_done(struct page *page)
{
    for (size_t i = 0; i < page->count; i++)
        free(page->items[i].key);
    free(page->items);
}

static int bad_listing(const char *fault, struct error *err)
{
    return error_set(err, ERR_STORE_UNAVAILABLE, "the store's listing %s", fault);
}

/* As in a form: AWS and MinIO write a space as `+`, and every store escapes a real plus. */
static char *decode_key(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return uri_decode(text, strlen(text));
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(((const struct item *)a)->key, ((const struct item *)b)->key);
}

static int read_page(const struct xml_node *root, struct page *page, struct error *err)
{
    bool is_encoded = text_equal(xml_text(root, "EncodingType"), "url");

    for (const struct xml_node *node = root->children; node; node = node->next) {
        bool is_object = strcmp(node->name, "Contents") == 0;
        if (!is_object && strcmp(node->name, "CommonPrefixes") != 0)
            continue;
        CLEANUP(freep) char *text = xstrdup(xml_text(node, is_object ? "Key" : "Prefix"));
        char *key = text && is_encoded ? decode_key(text) : TAKE(text);
        if (!key)
            return bad_listing("has an entry with no readable key", err);
        page->items = array_grow(page->items, page->count, &page->capacity, sizeof(*page->items));
        page->items[page->count++] = (struct item){key, is_object ? node : NULL};
    }
    /* Objects and folders come as two lists. */
    if (page->count > 1)
        qsort(page->items, page->count, sizeof(*page->items), compare_items);
    return 0;
}

static int visit_item(struct pager *pager, struct item *item, struct error *err)
{
    struct store_entry entry = {
        .name = text_after(item->key, pager->prefix),
        .is_folder = !item->object,
    };

    if (!entry.name)
        return bad_listing("has a key outside the folder", err);
    if (entry.is_folder && text_ends_with(entry.name, "/"))
        item->key[strlen(item->key) - 1] = '\0';
    /* Folder markers end in a slash. Like other keys that no location can name, they are skipped.
     */
    if (!store_name_is_valid(entry.name) || !listing_wants(pager->listing, entry.name))
        return 0;

    if (item->object) {
        const char *size = xml_text(item->object, "Size");
        const char *modified = xml_text(item->object, "LastModified");
        struct parsed_time time;

        if (!size || !text_to_int64(size, &entry.info.size) || entry.info.size < 0 || !modified ||
            !time_parse(modified, &time))
            return bad_listing("has an object with no readable size or time", err);
        entry.info.modified_ms = time.epoch_us / US_PER_MS;
        s3_set_etag(&entry.info, xml_text(item->object, "ETag"));
    }
    pager->ended = !pager->listing->visit(pager->listing->context, &entry);
    return 0;
}

static void build_query(const struct pager *pager, struct uri_query *query)
{
    uri_query_add(query, "list-type", "2");
    uri_query_add(query, "encoding-type", "url");
    uri_query_add(query, "prefix", pager->prefix);
    if (!pager->listing->recursive)
        uri_query_add(query, "delimiter", "/");
    if (pager->token) {
        uri_query_add(query, "continuation-token", pager->token);
    } else if (pager->listing->after && *pager->listing->after) {
        CLEANUP(freep) char *key = xasprintf("%s%s", pager->prefix, pager->listing->after);
        uri_query_add(query, "start-after", key);
    }
}

static int list_page(struct s3_store *s3, struct pager *pager, struct error *err)
{
    CLEANUP(uri_query_done) struct uri_query query = {0};
    CLEANUP(page_done) struct page page = {0};
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {.method = "GET", .key = "", .query = &query},
        .document = "ListBucketResult",
    };

    build_query(pager, &query);
    if (s3_store_call_run(s3, &call, err) < 0 || read_page(call.xml, &page, err) < 0)
        return -1;
    for (size_t i = 0; i < page.count && !pager->ended; i++)
        if (visit_item(pager, &page.items[i], err) < 0)
            return -1;

    /* A listing cut short must never pass for a whole one. */
    const char *token = xml_text(call.xml, "NextContinuationToken");
    pager->ended |= text_equal(xml_text(call.xml, "IsTruncated"), "false");
    if (!pager->ended && (!token || !*token || text_equal(token, pager->token)))
        return bad_listing("is incomplete and gives no new continuation token", err);
    free(pager->token);
    pager->token = xstrdup(token);
    return 0;
}

int s3_list(struct store *store, const struct store_listing *listing, struct error *err)
{
    const char *key = s3_key(store, listing->folder);
    struct pager pager = {.listing = listing, .prefix = xasprintf("%s%s", key, *key ? "/" : "")};
    int result = 0;

    while (result == 0 && !pager.ended)
        result = list_page(s3_of(store), &pager, err);
    free(pager.prefix);
    free(pager.token);
    return result;
}
