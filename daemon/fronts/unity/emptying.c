/* Renames a catalog or a schema, or drops it by force: make the new names, move or drop each table,
 * then drop the old names. After a crash each table has one name, the old or the new. */
#include "daemon/catalog/enrol.h"
#include "daemon/fronts/unity/classic.h"

struct emptying {
    struct front_call *call;
    char *name;
    char *new_name;          /* NULL in a drop */
    char *prefix;            /* of the names inside */
    struct text_list spaces; /* `name`, then the schemas in it */
    size_t copied;
    size_t dropped;
    namespace_done_fn *done;

    bool waiting;  /* for a step */
    bool stepping; /* advance() is on the stack */
    bool failed;
};

static void emptying_free(void *own)
{
    struct emptying *emptying = own;

    free(emptying->name);
    free(emptying->new_name);
    free(emptying->prefix);
    text_list_done(&emptying->spaces);
    free(emptying);
}

static void advance(struct emptying *emptying);

static void step_done(struct emptying *emptying, const struct error *err)
{
    if (err) {
        emptying->call->err = *err;
        emptying->failed = true;
    }
    emptying->waiting = false;
    if (!emptying->stepping)
        advance(emptying);
}

static void space_done(void *context, UNUSED const struct namespace_info *info,
                       const struct error *err)
{
    step_done(context, err);
}

/* One that only its tables implied went with the last of them. */
static void space_dropped(void *context, UNUSED const struct namespace_info *info,
                          const struct error *err)
{
    step_done(context, err && err->kind == ERR_NOT_FOUND ? NULL : err);
}

static void table_done(void *context, UNUSED const struct table *table, const struct error *err)
{
    step_done(context, err);
}

static char *moved_name(const struct emptying *emptying, const char *name)
{
    return xasprintf("%s%s", emptying->new_name, text_after(name, emptying->name));
}

static void copy_space(struct emptying *emptying, const char *name)
{
    const struct front_call *call = emptying->call;
    CLEANUP(freep) char *new_name = moved_name(emptying, name);
    struct namespace_info old;
    struct error err;

    if (namespace_find(call->services, call->principal, name, &old, &err) < 0) {
        step_done(emptying, &err);
        return;
    }
    const struct namespace_change change = {call->principal, new_name, old.comment, old.properties};
    namespace_create(call->services, &change, space_done, emptying);
}

static const struct table *table_inside(const struct emptying *emptying, const char *after)
{
    const struct table *table = catalog_after(emptying->call->services->catalog, after);

    return table && text_after(table->name, emptying->prefix) ? table : NULL;
}

static void remove_table(struct emptying *emptying, const struct table *table)
{
    const struct front_call *call = emptying->call;
    CLEANUP(freep) char *new_name = emptying->new_name ? moved_name(emptying, table->name) : NULL;
    struct error err;

    if (new_name)
        table_rename(call->services, call->principal, table, new_name, table_done, emptying);
    else if (call_authorize_drop(call, table, &err) < 0)
        step_done(emptying, &err);
    else
        catalog_drop(call->services->catalog, table, table_done, emptying);
}

static void take_step(struct emptying *emptying)
{
    const struct front_call *call = emptying->call;
    const struct text_list *spaces = &emptying->spaces;
    const struct table *table = table_inside(emptying, emptying->prefix);

    if (emptying->new_name && emptying->copied < spaces->count) {
        copy_space(emptying, spaces->items[emptying->copied++]);
    } else if (table) {
        remove_table(emptying, table);
    } else {
        const struct namespace_change change = {
            .principal = call->principal,
            .name = spaces->items[spaces->count - ++emptying->dropped]};
        namespace_drop(call->services, &change, space_dropped, emptying);
    }
}

/* A loop and not a recursion, because a step may be done at once. */
static void advance(struct emptying *emptying)
{
    emptying->stepping = true;
    while (!emptying->waiting && !emptying->failed && emptying->dropped < emptying->spaces.count) {
        emptying->waiting = true;
        take_step(emptying);
    }
    emptying->stepping = false;
    if (!emptying->waiting)
        emptying->done(emptying->call, NULL, emptying->failed ? &emptying->call->err : NULL);
}

/* What can be foreseen is refused before the first step. */
static int check(const struct emptying *emptying, struct error *err)
{
    const struct front_call *call = emptying->call;
    CLEANUP(freep) char *everything = xasprintf("%s*", emptying->prefix);

    if (text_equal(emptying->name, "main") || text_equal(emptying->name, "main.default"))
        return error_set(err, ERR_INVALID_ARGUMENT, "%s can be neither dropped nor renamed",
                         emptying->name);
    if (authorize_name(call->principal, VERB_WRITE, everything, err) < 0)
        return -1;
    for (const struct table *table = table_inside(emptying, emptying->prefix); table;
         table = table_inside(emptying, table->name))
        if (call_authorize_drop(call, table, err) < 0)
            return -1;
    return 0;
}

int unity_empty_namespace(struct front_call *call, const char *name, const char *new_name,
                          namespace_done_fn *done, struct error *err)
{
    struct emptying *emptying = xmalloc(sizeof(*emptying));

    *emptying = (struct emptying){.call = call,
                                  .name = xstrdup(name),
                                  .new_name = xstrdup(new_name),
                                  .prefix = xasprintf("%s.", name),
                                  .done = done};
    api_own(call, emptying, emptying_free);
    if (check(emptying, err) < 0)
        return -1;
    text_list_add(&emptying->spaces, xstrdup(name));
    if (!strchr(name, '.'))
        namespaces_list(call->services, call->principal, name, &emptying->spaces);
    advance(emptying);
    return 0;
}
