#include "proto/file_keys.h"

#include "proto/vector_file.h"

struct walk {
    const char *table;
    enum key_scope scope;
    file_key_fn *visit;
    void *context;
    struct buf *scratch;
};

static int visit_action(void *context, const struct action *action, UNUSED struct error *err)
{
    const struct walk *walk = context;

    if (!action_is_file(action->kind) ||
        (action->kind == ACTION_REMOVE && walk->scope == KEYS_ADDED))
        return 0;
    struct file_key key = path_key(walk->table, action->subject, walk->scratch);
    if (!key.foreign)
        walk->visit(walk->context, key.text);
    if (vector_file_key(walk->table, action, walk->scratch, &key) && !key.foreign)
        walk->visit(walk->context, key.text);
    return 0;
}

int commit_each_key(const char *table, struct span data, enum key_scope scope, file_key_fn *visit,
                    void *context, struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};

    return actions_read(data, visit_action, &(struct walk){table, scope, visit, context, &scratch},
                        err);
}
