/* Lists folders in the order of a bucket: a folder sorts as its name and a slash. Links to files
 * count as objects. Links to folders are passed over, so a walk cannot loop or leave its tree. */
#include <dirent.h>
#include <fcntl.h>

#include "lib/store/file_internal.h"
#include "lib/text.h"

struct walk {
    const struct store_listing *listing;
    bool stopped;
};

static void closedirp(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

static bool is_hidden(const struct store_listing *listing, const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
           (!listing->unfinished && text_after(name, STORE_TEMPORARY_PREFIX));
}

/* Adds the names that `after` leaves, each behind `prefix`, and folders with their slash. */
static int read_names(const struct store_listing *listing, DIR *folder, const char *prefix,
                      struct text_list *names, struct error *err)
{
    CLEANUP(buf_done) struct buf name = {0};

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 || errno == ENOENT ? 0 : file_fail("read a folder", err);
        if (is_hidden(listing, entry->d_name))
            continue;

        buf_truncate(&name, 0);
        buf_puts(&name, prefix);
        buf_puts(&name, entry->d_name);
        bool wanted = listing_wants(listing, name.data);
        bool may_hold_wanted = !wanted && listing->recursive &&
                               text_after(listing->after, name.data) &&
                               (unsigned char)listing->after[name.length] <= '/';
        if (!wanted && !may_hold_wanted)
            continue;

        bool is_folder = entry->d_type == DT_DIR;
        if (entry->d_type == DT_UNKNOWN) {
            struct stat status = {0};
            if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
                !means_absent(errno))
                return file_fail("examine a file", err);
            is_folder = S_ISDIR(status.st_mode);
        }
        if (is_folder)
            buf_putc(&name, '/');
        if (wanted || is_folder)
            text_list_add(names, xmemdup(name.data, name.length));
    }
}

/* `prefix` is "" or a folder's relative name with its slash. */
static int walk_folder(struct walk *walk, const char *prefix, struct error *err)
{
    const struct store_listing *listing = walk->listing;
    CLEANUP(freep) char *path = xasprintf("%s/%s", file_path(listing->folder), prefix);
    CLEANUP(text_list_done) struct text_list names = {0};
    CLEANUP(closedirp) DIR *folder = opendir(path);

    if (!folder)
        return means_absent(errno) ? 0 : file_fail("open a folder", err);
    if (read_names(listing, folder, prefix, &names, err) < 0)
        return -1;
    text_list_sort(&names);

    for (size_t i = 0; i < names.count && !walk->stopped; i++) {
        char *name = names.items[i];
        struct store_entry entry = {.name = name, .is_folder = text_ends_with(name, "/")};
        struct stat status = {0};

        if (entry.is_folder && listing->recursive) {
            if (walk_folder(walk, name, err) < 0)
                return -1;
            continue;
        }
        if (entry.is_folder) {
            name[strlen(name) - 1] = '\0';
        } else {
            if (fstatat(dirfd(folder), name + strlen(prefix), &status, 0) < 0 &&
                !means_absent(errno))
                return file_fail("examine a file", err);
            if (!S_ISREG(status.st_mode))
                continue;
            entry.info = file_info(&status);
        }
        walk->stopped = !listing->visit(listing->context, &entry);
    }
    return 0;
}

int file_list(UNUSED struct store *store, const struct store_listing *listing, struct error *err)
{
    return walk_folder(&(struct walk){.listing = listing}, "", err);
}
