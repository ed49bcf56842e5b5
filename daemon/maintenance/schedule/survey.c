#include "daemon/maintenance/schedule/survey.h"

#include "lib/clock.h"
#include "proto/action.h"

/* How far below the newest version a checkpoint is looked for. */
#define LOOK_BACK_VERSIONS 900
#define PIECE_BYTES MIB
#define LINE_BYTES_MAX (64 * MIB)
/* S3 drops the fraction of a second from an object's time. */
#define TIME_GRAIN_MS 1000
#define SMALL_FILE_BYTES_MAX (INT64_C(64) * 1000 * 1000)

static int64_t time_of(int64_t modified_ms)
{
    int64_t now_ms = clock_wall_ms();

    return MAX(MIN(modified_ms, now_ms), 0) + TIME_GRAIN_MS;
}

struct commit_reader {
    struct survey *survey;
    int64_t at_ms;
    int64_t small_files; /* added, less removed */
};

/* One that only inserts removes no file, and yet fails if a file that it read is compacted. */
static bool is_edit(struct span commit_info)
{
    static const char *const edits[] = {"\"MERGE\"", "\"UPDATE\"", "\"DELETE\""};
    struct span operation = value_member(commit_info, "operation");

    for (size_t i = 0; i < ARRAY_LEN(edits); i++)
        if (span_equal(operation, span_of(edits[i])))
            return true;
    return false;
}

static void note_for_optimize(struct commit_reader *reader, const struct action *action,
                              int64_t size)
{
    struct survey *survey = reader->survey;
    bool adds = action->kind == ACTION_ADD && action->data_change;
    bool removes = action->kind == ACTION_REMOVE && action->data_change;

    if (size < SMALL_FILE_BYTES_MAX || survey->counts_every_file)
        reader->small_files += (int)adds - (int)removes;
    if (removes || (action->kind == ACTION_COMMIT_INFO && is_edit(action->body)))
        survey->facts.edited_ms = MAX(survey->facts.edited_ms, reader->at_ms);
}

static int note_action(void *context, const struct action *action, UNUSED struct error *err)
{
    struct commit_reader *reader = context;
    struct survey *survey = reader->survey;
    int64_t size = 0;

    /* VACUUM's own commits hold nothing else, so they call for no further VACUUM. */
    if (action->kind != ACTION_COMMIT_INFO)
        survey->facts.changed_ms = MAX(survey->facts.changed_ms, reader->at_ms);
    if (action->kind == ACTION_REMOVE && value_to_int64(value_member(action->body, "size"), &size))
        tally_add(&survey->removals, reader->at_ms, size);
    note_for_optimize(reader, action, action->kind == ACTION_ADD ? action->number : size);
    if (action->kind == ACTION_METADATA) {
        json_auto_t *metadata = json_parse_lenient(action->body);
        survey->facts.terms = table_terms_of(json_object_get(metadata, "configuration"));
        survey->lacks_terms = false;
    }
    return 0;
}

static int read_commit(void *survey, UNUSED int64_t version, struct stored_object *commit,
                       struct error *err)
{
    const struct byte_source *source = &commit->source;
    struct commit_reader reader = {survey, time_of(commit->info.modified_ms), 0};
    CLEANUP(buf_done) struct buf piece = {0};

    for (int64_t offset = 0; offset < source->size;) {
        size_t length = MIN((size_t)(source->size - offset), PIECE_BYTES);

        if (piece.length > LINE_BYTES_MAX)
            return error_set(err, ERR_TOO_LARGE, "%s has a line of over %zu MiB", source->name,
                             LINE_BYTES_MAX / MIB);
        if (source->read(source, offset, length, &piece, err) < 0)
            return -1;
        offset += (int64_t)length;

        const char *end = offset == source->size ? piece.data + piece.length
                                                 : memrchr(piece.data, '\n', piece.length);
        if (!end)
            continue;
        size_t whole = (size_t)(end - piece.data);
        struct error ignored; /* a job that replays the commit says what is wrong with it */
        actions_read((struct span){piece.data, whole}, note_action, &reader, &ignored);
        memmove(piece.data, piece.data + whole, piece.length - whole);
        buf_truncate(&piece, piece.length - whole);
    }
    /* Not rounded up, or the files that set off an OPTIMIZE would seem to have come after it. */
    tally_add(&reader.survey->small_files, reader.at_ms - TIME_GRAIN_MS, reader.small_files);
    return 0;
}

/* A snapshot that others have loaded saves a worker the trouble. */
static void peek_terms(struct survey *survey, int64_t least_version)
{
    CLEANUP(table_state_done) struct table_state state = {0};

    if (!cache_peek(survey->cache, survey->log.table, &state) ||
        state.anchor.version < least_version)
        return;
    const json_t *metadata = snapshot_summary(state.snapshot)->metadata;
    survey->facts.terms = table_terms_of(json_object_get(metadata, "configuration"));
    survey->lacks_terms = false;
}

static int read_new_commits(struct survey *survey, const struct log_files *files, struct error *err)
{
    struct log_facts *facts = &survey->facts;
    int64_t newest = log_files_newest(files);
    int64_t readable = log_files_first_commit(files, newest);
    int64_t first = MAX(facts->version + 1, MAX(readable, newest - SURVEY_COMMITS_MAX + 1));
    const struct log_file *head = log_files_find(files, newest);

    if (first > facts->version + 1) {
        survey->lacks_terms = true;
        facts->changed_ms = time_of(head->modified_ms);
    }
    if (table_log_read(&survey->log, first, newest, read_commit, survey, err) < 0)
        return -1;
    /* A commit that was not read counts as one small file. */
    tally_add(&survey->small_files, time_of(head->modified_ms) - TIME_GRAIN_MS,
              first - facts->version - 1);
    if (survey->lacks_terms)
        peek_terms(survey, first - 1);
    facts->version = newest;
    facts->version_size = head->size;
    facts->version_ms = head->modified_ms;
    return 0;
}

struct cut_search {
    struct log_facts *facts;
    int64_t oldest;
};

static bool seek_cut(void *context, const struct store_entry *entry)
{
    struct cut_search *search = context;
    struct log_facts *facts = search->facts;
    struct log_name name = log_name_parse(entry->name);
    bool is_commit = name.kind == LOG_FILE_COMMIT;

    if (entry->is_folder || (!is_commit && !log_name_is_checkpoint(&name)))
        return true;
    if (facts->cut_version != NO_VERSION && name.version > facts->cut_version)
        return false;
    search->oldest = MIN(search->oldest, name.version);
    if (!is_commit && name.version > search->oldest)
        facts->cut_version = name.version;
    /* The commit, if it is there, is listed last. */
    if (name.version == facts->cut_version)
        facts->cut_ms = time_of(entry->info.modified_ms);
    return true;
}

static int find_cut(struct survey *survey, struct error *err)
{
    CLEANUP(freep) char *folder = xasprintf("%s/" LOG_FOLDER, survey->log.table);
    struct cut_search search = {&survey->facts, INT64_MAX};

    survey->facts.cut_version = NO_VERSION;
    return store_list(
        survey->log.store,
        &(struct store_listing){.folder = folder, .visit = seek_cut, .context = &search}, err);
}

static bool continues(const struct log_files *files, const struct log_facts *facts)
{
    const struct log_file *known = log_files_find(files, facts->version);

    return known && known->size == facts->version_size && known->modified_ms == facts->version_ms;
}

/* Lists from the checkpoint known, since engines write theirs some time after the commit. */
static int list_log(struct survey *survey, struct log_files *files, struct error *err)
{
    struct log_facts *facts = &survey->facts;
    int64_t likely = facts->version == NO_VERSION ? survey->likely_version : facts->version;
    int64_t first = MAX(MIN(facts->checkpoint, likely), likely - LOOK_BACK_VERSIONS);

    if (table_log_list(&survey->log, first, INT64_MAX, files, err) < 0)
        return -1;
    survey->started_over = !continues(files, facts);
    if (first > 0 && survey->started_over && (facts->version != NO_VERSION || files->count == 0)) {
        log_files_done(files);
        if (table_log_list(&survey->log, 0, INT64_MAX, files, err) < 0)
            return -1;
    }
    if (survey->started_over)
        *facts = (struct log_facts){
            .version = NO_VERSION, .checkpoint = NO_VERSION, .cut_version = NO_VERSION};
    return log_files_newest(files) == NO_VERSION ? table_not_found(survey->log.table, err) : 0;
}

int survey_run(struct survey *survey, struct error *err)
{
    struct log_facts *facts = &survey->facts;
    CLEANUP(log_files_done) struct log_files files = {0};

    if (list_log(survey, &files, err) < 0)
        return -1;
    survey->lacks_terms = survey->started_over;
    if (read_new_commits(survey, &files, err) < 0)
        return -1;
    int64_t checkpoint = segment_newest_checkpoint(&files, facts->version);
    if (checkpoint > facts->checkpoint) {
        facts->checkpoint = checkpoint;
        survey->recut |= facts->cut_version == NO_VERSION;
    }
    return survey->recut ? find_cut(survey, err) : 0;
}
