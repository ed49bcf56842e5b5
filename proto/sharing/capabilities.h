/* What a Delta Sharing client says it can read, and the format in which it gets a table. */
#pragma once

#include "proto/table_config.h"

/* The features that change which rows and values a data file stands for. */
#define FEATURES_READING                                                         \
    (FEATURE_COLUMN_MAPPING | FEATURE_DELETION_VECTORS | FEATURE_TIMESTAMP_NTZ | \
     FEATURE_TYPE_WIDENING | FEATURE_VARIANT | FEATURE_VARIANT_SHREDDING)

/* Bits. */
enum response_format {
    RESPONSE_PARQUET = BIT(0),
    RESPONSE_DELTA = BIT(1),
};

struct capabilities {
    unsigned formats;
    unsigned features; /* that it reads in the delta format */
    bool end_stream;   /* it wants an action that marks the end of a reply */
};

/* Reads the header `delta-sharing-capabilities`, which may be NULL. What is unknown is ignored, but
 * a list of formats must have a known one. */
int capabilities_parse(const char *header, struct capabilities *ret_capabilities,
                       struct error *err);

/* The features without which a client would misread the table. Deletion vectors are not among them:
 * only the files tell whether there are any. */
unsigned sharing_needs(const struct table_config *config);

/* Fails with ERR_UNSUPPORTED_FEATURE, giving the reason and the remedy, unless the client can be
 * given all of `needs`. */
int sharing_choose_format(const struct capabilities *client, const struct table_config *config,
                          unsigned needs, enum response_format *ret_format, struct error *err);
