#include "daemon/fronts/sharing/range.h"

#include <inttypes.h>

struct walk {
    struct range *range;
    const struct range_visitor *visitor;
    bool paused;
};

static void forget_commit(struct range *range)
{
    json_decref(range->commit.protocol);
    json_decref(range->commit.metadata);
    range->commit = (struct range_commit){0};
    buf_done(&range->text);
    range->at = 0;
}

void range_rewind(struct range *range)
{
    forget_commit(range);
    range->begun = 0;
}

void range_done(struct range *range)
{
    forget_commit(range);
    log_files_done(&range->files);
}

static int note_action(void *context, const struct action *action, struct error *err)
{
    struct range_commit *commit = context;

    commit->has_change_files |= action->kind == ACTION_CDC;
    commit->removes_rows |= action->kind == ACTION_REMOVE && action->data_change;
    if (action->kind != ACTION_PROTOCOL && action->kind != ACTION_METADATA)
        return 0;

    json_t **body = action->kind == ACTION_PROTOCOL ? &commit->protocol : &commit->metadata;
    json_decref(*body);
    *body = json_parse_lenient(action->body);
    if (!json_is_object(*body))
        return error_set(err, ERR_CORRUPT_LOG, "'%s' is no object", action_name(action->kind));
    return 0;
}

static int show_action(void *context, const struct action *action, struct error *err)
{
    const struct walk *walk = context;
    bool shown =
        walk->range->by_change_files && walk->range->commit.has_change_files
            ? action->kind == ACTION_CDC
            : (action->kind == ACTION_ADD || action->kind == ACTION_REMOVE) && action->data_change;

    return shown ? walk->visitor->file(walk->visitor->context, action, err) : 0;
}

/* Returns 1 to pause. */
static int show_lines(struct walk *walk, struct error *err)
{
    struct range *range = walk->range;

    while (range->at < range->text.length && !walk->paused) {
        const char *start = range->text.data + range->at;
        size_t left = range->text.length - range->at;
        const char *newline = memchr(start, '\n', left);
        struct span line = {start, newline ? (size_t)(newline - start) : left};

        if (actions_read_line(line, show_action, walk, err) < 0)
            return error_wrap(err, "version %" PRId64, range->commit.version);
        range->at += line.length + 1;
        walk->paused = walk->visitor->enough && walk->visitor->enough(walk->visitor->context);
    }
    return walk->paused;
}

static int begin_commit(void *context, int64_t version, struct stored_object *object,
                        struct error *err)
{
    struct walk *walk = context;
    struct range *range = walk->range;
    const struct log_file *listed = log_files_find(&range->files, version);

    forget_commit(range);
    if (stored_object_read_all(object, err) < 0)
        return -1;
    range->text = buf_move(&object->head);
    range->commit.version = version;
    range->commit.timestamp_ms =
        version_time_of(commit_stamp_ms(buf_text(&range->text), range->text.length),
                        listed ? listed->modified_ms : object->info.modified_ms)
            .epoch_ms;
    if (actions_read(span_of_buf(&range->text), note_action, &range->commit, err) < 0 ||
        walk->visitor->begin(walk->visitor->context, &range->commit, err) < 0)
        return error_wrap(err, "version %" PRId64, version);
    range->begun++;
    return show_lines(walk, err);
}

int range_walk(struct range *range, const struct range_visitor *visitor, struct error *err)
{
    struct walk walk = {.range = range, .visitor = visitor};

    /* Time travel dates versions by a listing, whose times may be finer than an object's own. */
    if (range->files.count == 0 &&
        table_log_list(range->log, range->first, range->last, &range->files, err) < 0)
        return -1;
    if (show_lines(&walk, err) < 0)
        return -1;
    if (walk.paused || table_log_read(range->log, range->first + range->begun, range->last,
                                      begin_commit, &walk, err) == 0)
        return walk.paused;
    if (err->kind == ERR_NOT_FOUND)
        return error_set(err, ERR_VERSION_NOT_FOUND,
                         "the changes of version %" PRId64
                         " have been cleaned out of the log; start from a later version",
                         range->first + range->begun);
    return -1;
}
