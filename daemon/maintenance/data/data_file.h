/* Writes a table's data files, streamed to its store, and gathers their add actions. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "proto/data/rows.h"

/* The files of one commit. Several threads may write to it, each with a writer of its own. */
struct data_output;

/* The task and the layout must outlive it. `base` says which columns cluster the table. */
struct data_output *data_output_new(const struct task *task, const struct layout *layout,
                                    const struct snapshot *base, bool data_change);
/* The files stay. */
void data_output_free(struct data_output *output);
DEFINE_CLEANUP(struct data_output *, data_output_free)

/* These two are for when no writer is at work. */

/* `{"add": ...}` for each finished file. The array is the output's. */
json_t *data_output_actions(const struct data_output *output);
/* Deletes the files as far as it can. No commit that names them may have landed, or land yet. */
void data_output_discard(struct data_output *output);

enum parquet_codec data_codec(const struct table_config *config);

struct data_limits {
    size_t row_group_bytes; /* in memory */
    size_t step_bytes;      /* what a caller should give at once: a row group ends only after it */
    int64_t file_bytes;
};

struct data_limits data_limits_within(size_t memory_bytes);
/* The limits for each of `writers` that a task runs at once. */
struct data_limits data_limits_for(const struct task *task, unsigned writers);

/* Writes the rows of one partition, to as many files as they take. */
struct data_writer;

struct data_writer *data_writer_new(struct data_output *output, json_t *partition_values,
                                    struct data_limits limits);
/* Discards an unfinished file. */
void data_writer_free(struct data_writer *writer);
DEFINE_CLEANUP(struct data_writer *, data_writer_free)

/* Rows come in steps: begin, give the sink the same rows of a data file's columns (from several
 * threads, if need be), end. A row group or a file that has reached its limit ends with a step. */
int data_writer_begin(struct data_writer *writer, struct row_sink *ret_sink, struct error *err);
int data_writer_end(struct data_writer *writer, struct error *err);
/* Ends the file, if one is open. One without rows is not kept. */
int data_writer_finish(struct data_writer *writer, struct error *err);

/* The body of the add action of each file that it has finished. The array is the writer's. */
json_t *data_writer_adds(const struct data_writer *writer);
