#include "lib/store/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "lib/clock.h"
#include "lib/random.h"
#include "lib/store/file_internal.h"

/* Without O_NONBLOCK, a FIFO would hold the thread for ever. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

struct file_store {
    struct store store;
    /* Held from making a folder until its parent is synced. */
    pthread_mutex_t folders_lock;
};

/* An object on its way: a temporary file in the folder where it will appear. */
struct file_upload {
    struct store_upload upload;
    char *path;
    char *folder;
    char *temporary; /* NULL while there is no such file */
    int fd;
};

static void closep(const int *fd)
{
    int number = errno;

    if (*fd >= 0)
        close(*fd);
    errno = number;
}

int file_fail(const char *action, struct error *err)
{
    const struct error_kind *kind = ERR_STORE_UNAVAILABLE;

    if (errno == EACCES || errno == EPERM || errno == EROFS)
        kind = ERR_STORE_REFUSED;
    else if (errno == ENOTDIR || errno == EISDIR || errno == ENAMETOOLONG || errno == ELOOP)
        kind = ERR_INVALID_ARGUMENT;
    return error_set(err, kind, "cannot %s: %m", action);
}

struct store_info file_info(const struct stat *status)
{
    struct store_info info = {
        .size = status->st_size,
        .modified_ms = status->st_mtim.tv_sec * MS_PER_SECOND + status->st_mtim.tv_nsec / NS_PER_MS,
    };

    snprintf(info.etag, sizeof(info.etag), "%jx-%jx-%jx.%lx", (uintmax_t)status->st_ino,
             (uintmax_t)status->st_size, (uintmax_t)status->st_mtim.tv_sec,
             status->st_mtim.tv_nsec);
    return info;
}

static int not_found(struct error *err)
{
    return error_set(err, ERR_NOT_FOUND, "no such object");
}

static int file_stat(UNUSED struct store *store, const char *url, struct store_info *ret_info,
                     struct error *err)
{
    struct stat status;

    if (stat(file_path(url), &status) < 0)
        return means_absent(errno) ? not_found(err) : file_fail("examine the file", err);
    if (!S_ISREG(status.st_mode))
        return not_found(err);
    *ret_info = file_info(&status);
    return 0;
}

/* `fd` is what opening the file returned, with its errno. */
static int read_opened(int fd, const struct store_range *range, struct buf *out,
                       struct store_info *ret_info, struct error *err)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return means_absent(errno) ? not_found(err) : file_fail("open the file", err);
    if (!S_ISREG(status.st_mode))
        return not_found(err);

    int64_t offset = range ? MIN(range->offset, status.st_size) : 0;
    size_t left = (size_t)MIN(status.st_size - offset, range ? range->length : INT64_MAX);
    if (left > STORE_GET_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "more than %zu bytes", STORE_GET_BYTES_MAX);
    while (left > 0) {
        ssize_t got = pread(fd, buf_reserve(out, left), left, offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return file_fail("read the file", err);
        if (got == 0)
            return error_set(err, ERR_STORE_UNAVAILABLE, "the file shrank while it was read");
        buf_commit(out, (size_t)got);
        offset += got;
        left -= (size_t)got;
    }
    *ret_info = file_info(&status);
    return 0;
}

static int file_get(UNUSED struct store *store, const char *url, const struct store_range *range,
                    struct buf *out, struct store_info *ret_info, struct error *err)
{
    CLEANUP(closep) int fd = open(file_path(url), READ_FLAGS);

    return read_opened(fd, range, out, ret_info, err);
}

/* It opens one name at a time, so that no folder can turn into a link between check and use. */
static int file_get_confined(struct store *store, const char *url, const struct store_range *range,
                             struct buf *out, struct store_info *ret_info, struct error *err)
{
    CLEANUP(freep) char *names = xstrdup(url + strlen(store->root) + 1);
    CLEANUP(closep) int fd = open(file_path(store->root), O_PATH | O_CLOEXEC);
    struct stat status;

    for (char *rest = names; rest && fd >= 0;) {
        const char *name = strsep(&rest, "/");
        CLEANUP(closep) int folder = fd;

        fd = openat(folder, name, O_NOFOLLOW | (rest ? O_PATH | O_CLOEXEC : READ_FLAGS));
        if (fd < 0 ? errno == ELOOP : fstat(fd, &status) == 0 && S_ISLNK(status.st_mode))
            return error_set(err, ERR_PERMISSION_DENIED,
                             "'%s' is a symbolic link, which may lead anywhere", name);
    }
    return read_opened(fd, range, out, ret_info, err);
}

static char *parent_of(const char *path)
{
    return xmemdup(path, MAX((size_t)(strrchr(path, '/') - path), 1));
}

/* These two fail as system calls do, with errno. */
static int sync_folder(const char *folder)
{
    CLEANUP(closep) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -1 : fsync(fd);
}

static int make_folder(const char *folder)
{
    CLEANUP(freep) char *parent = parent_of(folder);
    int result = mkdir(folder, 0777);

    if (result < 0 && errno == ENOENT && strcmp(parent, folder) != 0)
        result = make_folder(parent) < 0 ? -1 : mkdir(folder, 0777);
    if (result < 0 && errno != EEXIST)
        return -1;
    if (sync_folder(parent) == 0)
        return 0;

    /* Left in place, the folder would pass for a durable one at the next write. */
    int number = errno;
    if (result == 0)
        rmdir(folder);
    errno = number;
    return -1;
}

static void file_upload_free(struct store_upload *base)
{
    struct file_upload *upload = CONTAINER_OF(base, struct file_upload, upload);

    closep(&upload->fd);
    if (upload->temporary)
        unlink(upload->temporary);
    free(upload->temporary);
    free(upload->folder);
    free(upload->path);
    free(upload);
}

static int create_temporary(struct file_store *files, struct file_upload *upload, struct error *err)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    CLEANUP(freep)
    char *path = xasprintf("%s/" STORE_TEMPORARY_PREFIX "%s", upload->folder, random_uuid().text);

    upload->fd = open(path, flags, 0666);
    if (upload->fd < 0 && errno != ENOENT)
        return file_fail("create a file", err);

    /* Taken even if the folder is there: another thread may have made it and not yet synced it. */
    pthread_mutex_lock(&files->folders_lock);
    int made = upload->fd < 0 ? make_folder(upload->folder) : 0;
    pthread_mutex_unlock(&files->folders_lock);
    if (made < 0)
        return file_fail("make its folder", err);

    if (upload->fd < 0)
        upload->fd = open(path, flags, 0666);
    if (upload->fd < 0)
        return file_fail("create a file", err);
    upload->temporary = TAKE(path);
    return 0;
}

static int file_upload_begin(struct store *store, const char *url, struct store_upload **ret_upload,
                             struct error *err)
{
    struct file_upload *upload = xcalloc(1, sizeof(*upload));

    upload->upload.store = store;
    upload->path = xstrdup(file_path(url));
    upload->folder = parent_of(upload->path);
    if (create_temporary(CONTAINER_OF(store, struct file_store, store), upload, err) < 0) {
        file_upload_free(&upload->upload);
        return -1;
    }
    *ret_upload = &upload->upload;
    return 0;
}

static int file_upload_write(struct store_upload *base, const void *data, size_t length,
                             struct error *err)
{
    const struct file_upload *upload = CONTAINER_OF(base, struct file_upload, upload);

    for (size_t done = 0; done < length;) {
        ssize_t written = write(upload->fd, (const char *)data + done, length - done);
        if (written < 0 && errno != EINTR)
            return file_fail("write the file", err);
        done += (size_t)MAX(written, 0);
    }
    /* The disk may as well begin, so that the final fsync has less to wait for. */
    if (length >= MIB)
        sync_file_range(upload->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int rename_exclusively(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS, for one, has only the older way. */
    if ((errno != EINVAL && errno != ENOSYS) || link(from, to) < 0)
        return -1;
    unlink(from);
    return 0;
}

static int report_existing(const struct file_upload *upload, struct error *err)
{
    struct stat status;

    if (stat(upload->path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, ERR_INVALID_ARGUMENT, "a folder or special file has that name");
    /* The caller will build on that object, whose writer may not have synced it. */
    CLEANUP(closep) int fd = open(upload->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if ((fd >= 0 && fsync(fd) < 0) || sync_folder(upload->folder) < 0)
        return file_fail("sync the existing file", err);
    return error_set(err, ERR_ALREADY_EXISTS, "the object already exists");
}

static int publish(struct file_upload *upload, struct store_write *write, struct error *err)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    struct stat status;

    /* The kernel stamps files by a coarse clock and reuses inodes at once, so two quick writes
     * could share an etag. A file system that refuses the finer time keeps its own. */
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(upload->fd, times);
    if (fsync(upload->fd) < 0 || fstat(upload->fd, &status) < 0)
        return file_fail("sync the file", err);

    if ((write->if_absent ? rename_exclusively : rename)(upload->temporary, upload->path) < 0) {
        if (write->if_absent && errno == EEXIST)
            return report_existing(upload, err);
        write->unanswered = errno == EIO || errno == ETIMEDOUT;
        return file_fail("move the file into place", err);
    }
    free(TAKE(upload->temporary));
    if (sync_folder(upload->folder) < 0) {
        write->unanswered = true;
        return error_set(err, ERR_STORE_UNAVAILABLE, "cannot sync its folder: %m");
    }
    write->info = file_info(&status);
    return 0;
}

static int file_upload_finish(struct store_upload *base, struct error *err)
{
    return publish(CONTAINER_OF(base, struct file_upload, upload), &(struct store_write){0}, err);
}

static int file_put(struct store *store, struct store_write *write, struct error *err)
{
    CLEANUP(store_upload_freep) struct store_upload *upload = NULL;

    if (file_upload_begin(store, write->url, &upload, err) < 0 ||
        file_upload_write(upload, write->data, write->length, err) < 0)
        return -1;
    return publish(CONTAINER_OF(upload, struct file_upload, upload), write, err);
}

/* Emptied folders stay: an engine may be about to write into one. */
static int file_remove(UNUSED struct store *store, const char *const *urls, size_t count,
                       struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (unlink(file_path(urls[i])) < 0 && !means_absent(errno) && errno != EISDIR) {
            file_fail("delete the file", err);
            return error_wrap(err, "%s", urls[i]);
        }
        CLEANUP(freep) char *folder = parent_of(file_path(urls[i]));
        CLEANUP(freep) char *next = i + 1 < count ? parent_of(file_path(urls[i + 1])) : NULL;
        if ((!next || strcmp(folder, next) != 0) && sync_folder(folder) < 0 && !means_absent(errno))
            return file_fail("sync a folder", err);
    }
    return 0;
}

static void file_free(struct store *store)
{
    struct file_store *files = CONTAINER_OF(store, struct file_store, store);

    pthread_mutex_destroy(&files->folders_lock);
    free(store->root);
    free(files);
}

static const struct store_driver file_driver = {
    .stat = file_stat,
    .get = file_get,
    .get_confined = file_get_confined,
    .put = file_put,
    .list = file_list,
    .remove = file_remove,
    .upload_begin = file_upload_begin,
    .upload_write = file_upload_write,
    .upload_finish = file_upload_finish,
    .upload_free = file_upload_free,
    .free = file_free,
};

struct store *file_store_new(const char *root)
{
    struct file_store *files = xcalloc(1, sizeof(*files));

    files->store = (struct store){.driver = &file_driver, .root = xstrdup(root), .is_local = true};
    pthread_mutex_init(&files->folders_lock, NULL);
    return &files->store;
}
