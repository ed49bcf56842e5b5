#include "proto/sharing/capabilities.h"

#include <string.h>
#include <strings.h>

#include "lib/text.h"

static unsigned format_by_name(const char *name)
{
    if (strcasecmp(name, "parquet") == 0)
        return RESPONSE_PARQUET;
    return strcasecmp(name, "delta") == 0 ? RESPONSE_DELTA : 0;
}

static unsigned read_set(char *list, unsigned (*by_name)(const char *name))
{
    unsigned set = 0;

    for (char *name; (name = strsep(&list, ","));)
        set |= by_name(text_trim(name));
    return set;
}

int capabilities_parse(const char *header, struct capabilities *ret_capabilities, struct error *err)
{
    CLEANUP(freep) char *copy = xstrdup(header ? header : "");
    struct capabilities client = {.formats = RESPONSE_PARQUET};
    char *rest = copy;

    for (char *values; (values = strsep(&rest, ";"));) {
        const char *key = text_trim(strsep(&values, "="));

        if (!values)
            continue;
        if (strcasecmp(key, "responseformat") == 0)
            client.formats = read_set(values, format_by_name);
        else if (strcasecmp(key, "readerfeatures") == 0)
            client.features |= read_set(values, feature_by_name);
        else if (strcasecmp(key, "includeendstreamaction") == 0)
            client.end_stream = strcasecmp(text_trim(values), "true") == 0;
    }
    if (!client.formats)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "responseformat in delta-sharing-capabilities must have parquet or delta");
    *ret_capabilities = client;
    return 0;
}

unsigned sharing_needs(const struct table_config *config)
{
    unsigned needs = config->schema_traits.features & FEATURES_READING;

    if (config->mapping != MAPPING_NONE)
        needs |= FEATURE_COLUMN_MAPPING;
    if (needs & FEATURE_VARIANT)
        needs |= config->protocol.features & FEATURE_VARIANT_SHREDDING;
    return needs;
}

static const char *other_remedy(unsigned feature)
{
    return feature == FEATURE_DELETION_VECTORS
               ? "; or run deltactl purge TABLE, and read the versions after that"
               : "";
}

int sharing_choose_format(const struct capabilities *client, const struct table_config *config,
                          unsigned needs, enum response_format *ret_format, struct error *err)
{
    unsigned lacking = client->formats & RESPONSE_DELTA ? needs & ~client->features : needs;
    unsigned first = lacking & -lacking;

    if (lacking && !(client->formats & RESPONSE_DELTA))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the table uses the feature '%s', which the parquet response format "
                         "cannot show; ask for responseformat=delta (use_delta_format=True in "
                         "Python, the option responseFormat=delta in Spark)%s",
                         feature_name(first), other_remedy(first));
    if (lacking)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "the table uses the feature '%s', which is not among the readerfeatures "
                         "in delta-sharing-capabilities; use a client that reads it%s",
                         feature_name(first), other_remedy(first));

    /* A client settles on a format from the metadata, before anyone has looked at the files. */
    bool expects_vectors = config->protocol.features & client->features & FEATURE_DELETION_VECTORS;
    bool delta = client->formats == RESPONSE_DELTA ||
                 ((client->formats & RESPONSE_DELTA) && (needs || expects_vectors));
    *ret_format = delta ? RESPONSE_DELTA : RESPONSE_PARQUET;
    return 0;
}
