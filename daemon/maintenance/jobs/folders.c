#include "daemon/maintenance/jobs/folders.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "daemon/errors.h"
#include "lib/log.h"

#define OPEN_FOLDERS_MAX 8

char *scratch_path(const char *data_dir, const char *id)
{
    return xasprintf("%s/jobs/scratch/%s", data_dir, id);
}

char *result_path(const char *data_dir, const char *id)
{
    return xasprintf("%s/jobs/results/%s", data_dir, id);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

void remove_tree(const char *path)
{
    if (nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        log_warning("removing %s: %s", path, strerror(errno));
}

static int make_folder(const char *path, struct error *err)
{
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_set(err, ERR_STATE_UNAVAILABLE, "making %s: %s", path, strerror(errno));
    return 0;
}

/* `path` ends in a slash. */
static int make_cleared(const char *path, const struct map *kept, struct error *err)
{
    if (make_folder(path, err) < 0)
        return -1;
    DIR *folder = opendir(path);
    if (!folder)
        return error_set(err, ERR_STATE_UNAVAILABLE, "reading %s: %s", path, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        CLEANUP(freep) char *child = xasprintf("%s%s", path, entry->d_name);
        if (entry->d_name[0] != '.' && !map_get(kept, entry->d_name))
            remove_tree(child);
    }
    closedir(folder);
    return 0;
}

int folders_prepare(const char *data_dir, const struct map *kept_ids, struct error *err)
{
    CLEANUP(freep) char *parent = xasprintf("%s/jobs", data_dir);
    CLEANUP(freep) char *scratch = scratch_path(data_dir, "");
    CLEANUP(freep) char *results = result_path(data_dir, "");

    if (make_folder(parent, err) < 0 || make_cleared(scratch, &(struct map){0}, err) < 0)
        return -1;
    return make_cleared(results, kept_ids, err);
}
