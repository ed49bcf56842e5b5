#include "tests/unit/store/fixture.h"

#include <ftw.h>
#include <stdio.h>

#include "lib/random.h"
#include "lib/store/file.h"
#include "lib/text.h"
#include "tests/unit/store/environment.h"

struct store *store;
char *folder;
struct error err;

static struct text_list texts;
static char *temporary;

static const char *keep(char *text)
{
    text_list_add(&texts, text);
    return text;
}

static void set_up(void)
{
    if (getenv("STORE_URL")) {
        assert_ok(store_from_environment(&store, &err));
    } else {
        temporary = xstrdup(P_tmpdir "/deltad-store-XXXXXX");
        ck_assert(mkdtemp(temporary));
        store = file_store_new(keep(xasprintf("file://%s/root", temporary)));
    }
    folder = xasprintf("%s/%s", store->root, random_uuid().text);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path);
}

static void tear_down(void)
{
    if (temporary)
        ck_assert_int_eq(nftw(temporary, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
    free(TAKE(temporary));
    free(folder);
    store_free(store);
    text_list_done(&texts);
}

void add_store_fixture(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
}

const char *at(const char *name)
{
    return keep(xasprintf("%s/%s", folder, name));
}

const char *get_text(const char *name, const struct store_range *range)
{
    struct buf out = {0};

    assert_ok(store_get(store, at(name), range, &out, NULL, &err));
    return keep(buf_take(&out));
}

static bool add_name(void *context, const struct store_entry *entry)
{
    struct buf *names = context;

    buf_printf(names, "%s%s%s", names->length > 0 ? "|" : "", entry->name,
               entry->is_folder ? "/" : "");
    return true;
}

const char *list_names(const char *after, bool recursive)
{
    struct buf names = {0};
    struct store_listing listing = {.folder = folder,
                                    .after = after,
                                    .recursive = recursive,
                                    .visit = add_name,
                                    .context = &names};

    assert_ok(store_list(store, &listing, &err));
    return keep(buf_take(&names));
}

struct store_info put_text(const char *name, const char *text)
{
    struct store_write write = {.url = at(name), .data = text, .length = strlen(text)};

    assert_ok(store_put(store, &write, &err));
    ck_assert(!write.unanswered);
    return write.info;
}

int put_if_absent(const char *name, const char *text)
{
    struct store_write write = {at(name), text, strlen(text), .if_absent = true};
    int result = store_put(store, &write, &err);

    ck_assert(!write.unanswered);
    return result;
}
