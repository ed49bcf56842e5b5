/* Writes the Parquet files of a checkpoint: the one of a classic checkpoint, or a V2's sidecars. */
#pragma once

#include "lib/parquet/writer.h"
#include "proto/checkpointing/contents.h"

/* A sidecar ends soon after it has this many actions. */
#define SIDECAR_ACTIONS 100000

struct encoder_options {
    const struct checkpoint_contents *contents; /* it must outlive the encoder */
    unsigned threads;
    /* Told, on any thread, how many of the snapshot's entries have been dealt with. */
    void (*progress)(const void *context, int64_t done, int64_t total);
    const void *context;
};

struct encoder;

struct encoder *encoder_new(const struct encoder_options *options);
void encoder_free(struct encoder *encoder);
DEFINE_CLEANUP(struct encoder *, encoder_free)

/* Writes the next file, and adds its rows to *actions. Returns 1 if there is another, else 0. Fails
 * with ERR_CORRUPT_LOG, naming the action, if a field has the wrong type. */
int encoder_write_file(struct encoder *encoder, struct parquet_sink sink, int64_t *actions,
                       struct error *err);
