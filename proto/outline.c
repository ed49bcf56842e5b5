#include "proto/outline.h"

#include <string.h>

#include "proto/action.h"
#include "proto/path.h"
#include "proto/vector_file.h"

struct survey {
    const char *table;
    unsigned kinds; /* a bit for each kind of action seen */
    struct span transaction_id;
    struct hasher *files;
    struct hasher *others;
    struct foreign_paths foreign;
    struct buf scratch;
    json_t *protocol;
    json_t *metadata;
    bool is_stamped;
    int64_t stamp_ms;
};

static void survey_done(struct survey *survey)
{
    hasher_free(survey->files);
    hasher_free(survey->others);
    foreign_paths_done(&survey->foreign);
    buf_done(&survey->scratch);
    json_decref(survey->protocol);
    json_decref(survey->metadata);
}

static void hash_part(struct hasher *hasher, enum action_kind kind, struct span part)
{
    uint64_t header[] = {kind, part.length};

    hasher_add(hasher, header, sizeof(header));
    hasher_add(hasher, part.data, part.length);
}

static int note_path(struct survey *survey, struct span uri, struct error *err)
{
    if (path_check_confined(uri, err) < 0)
        return -1;
    foreign_paths_note(&survey->foreign, path_key(survey->table, uri, &survey->scratch));
    return 0;
}

static int note_file(struct survey *survey, const struct action *action, struct error *err)
{
    struct span place = action->vector_place;

    hash_part(survey->files, action->kind, action->subject);
    if (note_path(survey, action->subject, err) < 0)
        return -1;
    if (action->vector_type == 'p')
        return note_path(survey, place, err);
    if (action->vector_type == 'u' && place.length > VECTOR_UUID_LENGTH)
        return note_path(survey, (struct span){place.data, place.length - VECTOR_UUID_LENGTH}, err);
    return 0;
}

static int check_metadata(struct survey *survey, struct span body, struct error *err)
{
    struct span text = value_member(body, "schemaString");

    /* Spark has created tables without a schema, to be given one by the first write. */
    if (value_is_null(text))
        return 0;
    json_auto_t *schema =
        value_is_string(text) ? json_parse_lenient(value_text(text, &survey->scratch)) : NULL;
    if (!json_is_array(json_object_get(schema, "fields")))
        return error_set(err, ERR_INVALID_COMMIT, "metaData: 'schemaString' must spell a struct");
    return 0;
}

/* The last one counts, as in a replay. */
static int keep_body(const struct action *action, json_t **kept, struct error *err)
{
    json_decref(*kept);
    *kept = json_parse_lenient(action->body);
    if (!*kept)
        return error_set(err, ERR_INVALID_COMMIT, "%s: it cannot be read as JSON",
                         action_name(action->kind));
    return 0;
}

static int survey_action(void *context, const struct action *action, struct error *err)
{
    struct survey *survey = context;
    bool is_first = survey->kinds == 0;

    survey->kinds |= BIT(action->kind);
    if (action_is_file(action->kind))
        return note_file(survey, action, err);
    if (action->kind == ACTION_COMMIT_INFO) {
        survey->transaction_id = value_member(action->body, "txnId");
        struct span stamp = value_member(action->body, "inCommitTimestamp");
        if (is_first && !value_is_null(stamp))
            survey->is_stamped = value_to_int64(stamp, &survey->stamp_ms);
        return 0;
    }
    hash_part(survey->others, action->kind, action->body);
    if (action->kind == ACTION_PROTOCOL)
        return keep_body(action, &survey->protocol, err);
    if (action->kind != ACTION_METADATA)
        return 0;
    if (check_metadata(survey, action->body, err) < 0)
        return -1;
    return keep_body(action, &survey->metadata, err);
}

int outline_read(struct outline *outline, const char *table, int64_t version, const char *data,
                 size_t length, struct error *err)
{
    const unsigned file_kinds = BIT(ACTION_ADD) | BIT(ACTION_REMOVE) | BIT(ACTION_CDC);
    const unsigned first_kinds = BIT(ACTION_PROTOCOL) | BIT(ACTION_METADATA);
    CLEANUP(survey_done)
    struct survey survey = {.table = table, .files = hasher_new(), .others = hasher_new()};

    *outline = (struct outline){0};
    if (actions_read((struct span){data, length}, survey_action, &survey, err) < 0) {
        err->kind = ERR_INVALID_COMMIT;
        return -1;
    }
    if (!(survey.kinds & ~BIT(ACTION_UNKNOWN)))
        return error_set(err, ERR_INVALID_COMMIT, "the commit has no action");
    if (version == 0 && (survey.kinds & first_kinds) != first_kinds)
        return error_set(err, ERR_INVALID_COMMIT,
                         "version 0 needs a protocol and a metaData action");

    if (value_is_string(survey.transaction_id))
        outline->writer = digest_of(survey.transaction_id.data, survey.transaction_id.length);
    else
        outline->writer = hasher_finish(survey.kinds & file_kinds ? survey.files : survey.others);
    outline->foreign_paths = foreign_paths_take(&survey.foreign);
    outline->protocol = TAKE(survey.protocol);
    outline->metadata = TAKE(survey.metadata);
    outline->has_transaction_id =
        value_is_string(survey.transaction_id) && survey.transaction_id.length > strlen("\"\"");
    outline->is_stamped = survey.is_stamped;
    outline->stamp_ms = survey.stamp_ms;
    return 0;
}

void outline_done(struct outline *outline)
{
    text_list_done(&outline->foreign_paths);
    json_decref(TAKE(outline->protocol));
    json_decref(TAKE(outline->metadata));
}

static int stop_at_commit_info(void *context, const struct action *action, struct error *err)
{
    if (action->kind != ACTION_COMMIT_INFO || !value_is_object(action->body))
        return 0;
    *(json_t **)context = json_parse_lenient(action->body);
    return error_set(err, ERR_INTERNAL, "the rest need not be read");
}

json_t *commit_info_read(const char *data, size_t length)
{
    json_t *info = NULL;
    struct error ignored;

    actions_read((struct span){data, length}, stop_at_commit_info, &info, &ignored);
    return info;
}
