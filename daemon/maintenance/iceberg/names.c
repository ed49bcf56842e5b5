#include "daemon/maintenance/iceberg/names.h"

#include <inttypes.h>

#include "lib/location.h"

/* `x` stands for a hexadecimal digit. */
#define WORD "xxxxxxxxxxxxxxxx"
#define METADATA_SHAPE EXPORT_FOLDER "/" WORD "-" WORD "-" WORD ".metadata.json"
#define AVRO_SHAPE \
    EXPORT_MANIFESTS_FOLDER "/xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx-" WORD "-xxxxxxxx.avro"

char *export_metadata_url(const char *table, int64_t sequence, int64_t version,
                          const struct buf *bytes)
{
    struct digest digest = digest_of(bytes->data, bytes->length);

    return xasprintf("%s/" EXPORT_FOLDER "/%016" PRIx64 "-%016" PRIx64 "-%.16s.metadata.json",
                     table, ~(uint64_t)sequence, ~(uint64_t)version, digest_hex(&digest).text);
}

char *export_avro_url(const char *table, const char *job, int64_t snapshot_id, size_t number)
{
    return xasprintf("%s/" EXPORT_MANIFESTS_FOLDER "/%s-%016" PRIx64 "-%08zx.avro", table, job,
                     (uint64_t)snapshot_id, number);
}

char *export_index_url(const char *list_url)
{
    return xasprintf("%.*s-%08x.avro", (int)(strrchr(list_url, '-') - list_url), list_url,
                     EXPORT_INDEX);
}

static bool has_shape(const char *table, const char *url, const char *shape)
{
    const char *key = url ? location_relative(table, url) : NULL;

    if (!key)
        return false;
    for (; *shape; shape++, key++)
        if (*shape == 'x' ? !*key || !strchr("0123456789abcdef", *key) : *key != *shape)
            return false;
    return !*key;
}

static uint64_t read_sequence(const char *url)
{
    return ~(uint64_t)strtoull(strrchr(url, '/') + 1, NULL, 16);
}

bool export_is_metadata_url(const char *table, const char *url)
{
    return has_shape(table, url, METADATA_SHAPE) && read_sequence(url) <= EXPORT_NUMBER_MAX;
}

bool export_is_avro_url(const char *table, const char *url)
{
    return has_shape(table, url, AVRO_SHAPE);
}

int64_t export_sequence_of(const char *url)
{
    return (int64_t)read_sequence(url);
}

struct newest {
    const char *table;
    size_t count;
    struct text_list *urls;
};

static bool note_metadata(void *context, const struct store_entry *entry)
{
    const struct newest *newest = context;
    CLEANUP(freep) char *url = xasprintf("%s/" EXPORT_FOLDER "/%s", newest->table, entry->name);

    if (!entry->is_folder && export_is_metadata_url(newest->table, url))
        text_list_add(newest->urls, TAKE(url));
    return newest->urls->count < newest->count;
}

int export_list_newest(const struct table_log *log, size_t count, struct text_list *urls,
                       struct error *err)
{
    CLEANUP(freep) char *folder = xasprintf("%s/" EXPORT_FOLDER, log->table);
    const struct store_listing listing = {.folder = folder,
                                          .visit = note_metadata,
                                          .context = &(struct newest){log->table, count, urls}};

    return store_list(log->store, &listing, err);
}
