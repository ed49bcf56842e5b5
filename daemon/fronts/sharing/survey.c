/* Looks at every file and version that a reply stands on, whatever the hints, for a reason to
 * refuse. */

#include "daemon/catalog/cache.h"
#include "daemon/fronts/sharing/reading.h"
#include "daemon/maintenance/data/presence.h"
#include "proto/schema_change.h"
#include "proto/snapshot_state.h"
#include "proto/vector_file.h"

/* How many files are looked for at a time. */
#define SOUGHT_FILES_MAX 100000

struct survey {
    struct front_call *call;
    struct reading *reading;
    bool seeks_files; /* VACUUM may have deleted some */
    struct presence sought;
    struct buf scratch;
};

static void survey_done(struct survey *survey)
{
    presence_done(&survey->sought);
    buf_done(&survey->scratch);
}

static int check_present(struct survey *survey, struct error *err)
{
    struct presence *sought = &survey->sought;

    if (presence_check(&(struct task){.log = survey->call->log}, sought, err) < 0)
        return -1;
    for (size_t i = 0; i < sought->count; i++)
        if (sought->files[i].state == FILE_MISSING)
            return error_set(err, ERR_VERSION_NOT_FOUND,
                             "the file %.300s is gone, most likely deleted by VACUUM; ask for %s",
                             sought->files[i].key,
                             reading_is_range(survey->reading) ? "a range that starts later"
                                                               : "a later version");
    presence_done(sought);
    return 0;
}

/* A file outside the table is not looked for, since the caller may have no right to know of it. */
static int note_place(struct survey *survey, struct file_key file, bool sought, struct error *err)
{
    if (file.text.length == 0)
        return error_set(err, ERR_CORRUPT_LOG, "an action or its deletion vector names no file");
    if (!file.foreign) {
        if (sought)
            presence_add(&survey->sought, file, SIZE_UNKNOWN);
        return 0;
    }
    const char *slash = memrchr(file.text.data, '/', file.text.length);
    if (slash)
        file.text.length = (size_t)(slash - file.text.data);
    foreign_paths_note(&survey->reading->outside, file);
    return 0;
}

static int note_remove(struct reading *reading, const struct action *remove, struct error *err)
{
    reading->lacks_sizes |= value_is_null(value_member(remove->body, "size"));
    if (reading->last_config->partition_count > 0 && !value_is_object(remove->partition_values))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "its writer removed a file without giving the partition values; start "
                         "from a later version");
    return 0;
}

static int note_file(void *context, const struct action *action, struct error *err)
{
    struct survey *survey = context;
    const char *table = survey->call->location;
    /* Only the change feed's clients open the files that were removed. */
    bool sought = survey->seeks_files &&
                  (action->kind != ACTION_REMOVE || survey->reading->kind == READING_CHANGE_FEED);
    struct file_key vector;

    if (path_check_confined(action->subject, err) < 0 ||
        (action->vector_type == 'p' && path_check_confined(action->vector_place, err) < 0)) {
        err->kind = ERR_CORRUPT_LOG;
        return -1;
    }
    if (action->vector_type)
        survey->reading->needs |= FEATURE_DELETION_VECTORS;
    if ((action->kind == ACTION_REMOVE && note_remove(survey->reading, action, err) < 0) ||
        note_place(survey, path_key(table, action->subject, &survey->scratch), sought, err) < 0 ||
        (vector_file_key(table, action, &survey->scratch, &vector) &&
         note_place(survey, vector, sought, err) < 0))
        return -1;
    return survey->sought.count >= SOUGHT_FILES_MAX ? check_present(survey, err) : 0;
}

static int check_same_columns(const struct table_config *before, const struct table_config *after,
                              struct error *err)
{
    if (schema_change_check(before, after, err) == 0)
        return 0;
    return error_set(err, ERR_UNSUPPORTED_FEATURE,
                     "it changes the schema or the partitioning so that one schema does not fit "
                     "the files before and after; ask for the versions before it and those after "
                     "it separately");
}

/* The files that the first commit removes have the schema of a version that no reply describes. */
static int check_first_removes(const struct survey *survey, int64_t version, struct error *err)
{
    const struct front_call *call = survey->call;
    CLEANUP(table_state_done) struct table_state before = {0};

    if (cache_load_version(call->services->cache, &call->log, version - 1, &before, err) < 0)
        return error_wrap(err, "the schema of the files that it removes is unknown");
    return check_same_columns(before.snapshot->config, survey->reading->last_config, err);
}

static int follow_config(struct reading *reading, const struct range_commit *commit,
                         struct error *err)
{
    CLEANUP(table_config_unrefp) struct table_config *before = reading->last_config;

    reading->last_config =
        table_config_new(commit->protocol ? commit->protocol : before->protocol_action,
                         commit->metadata ? commit->metadata : before->metadata_action);
    reading->needs |= sharing_needs(reading->last_config);
    if (protocol_check_readable(reading->last_config->protocol_action, err) < 0)
        return -1;
    /* A client that is told of each schema judges for itself. */
    return reading->historical_metadata ? 0 : check_same_columns(before, reading->last_config, err);
}

static int note_commit(void *context, const struct range_commit *commit, struct error *err)
{
    struct survey *survey = context;
    struct reading *reading = survey->reading;
    bool is_first = commit->version == reading->range.first;

    if (!is_first && (commit->protocol || commit->metadata) &&
        follow_config(reading, commit, err) < 0)
        return -1;
    if (reading->kind != READING_CHANGE_FEED)
        return 0;
    if (!(properties_features(reading->last_config->properties) & FEATURE_CHANGE_DATA_FEED))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "change data was not recorded; set the table's property "
                         "delta.enableChangeDataFeed to true, and ask for versions that have it");
    if (is_first && commit->version > 0 && commit->metadata && commit->removes_rows)
        return check_first_removes(survey, commit->version, err);
    return 0;
}

int reading_survey(struct front_call *call, struct error *err)
{
    struct reading *reading = reading_of(call);
    const struct snapshot *snapshot = call->state.snapshot;
    CLEANUP(survey_done) struct survey survey = {.call = call, .reading = reading};

    reading->last_config = table_config_ref(snapshot->config);
    reading->needs = sharing_needs(snapshot->config);
    if (reading->kind == READING_METADATA)
        return 0;
    if (reading->kind == READING_SNAPSHOT) {
        survey.seeks_files = call->state.anchor.version < call->known_version;
        if (snapshot_each_file(snapshot, note_file, &survey, err) < 0)
            return -1;
    } else {
        survey.seeks_files = true;
        if (range_walk(&reading->range,
                       &(struct range_visitor){note_commit, note_file, NULL, &survey}, err) < 0)
            return -1;
        range_rewind(&reading->range);
    }
    return check_present(&survey, err);
}
