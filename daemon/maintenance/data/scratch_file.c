#include "daemon/maintenance/data/scratch_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int fail(const char *deed, const char *label, struct error *err)
{
    return error_set(err, ERR_UNAVAILABLE, "cannot %s %s in the data directory: %s", deed, label,
                     strerror(errno));
}

static int read_range(const struct byte_source *source, int64_t offset, size_t length,
                      struct buf *out, struct error *err)
{
    const struct scratch_file *file = source->context;
    char *to = buf_reserve(out, length);

    for (size_t done = 0; done < length;) {
        errno = ENODATA;
        ssize_t count = pread(file->fd, to + done, length - done, offset + (int64_t)done);
        if (count <= 0 && errno != EINTR)
            return fail("read", source->name, err);
        done += (size_t)MAX(count, 0);
    }
    buf_commit(out, length);
    return 0;
}

static int adopt(struct scratch_file *file, int fd, const char *label, struct error *err)
{
    if (fd < 0)
        return fail("open", label, err);
    *file = (struct scratch_file){{label, lseek(fd, 0, SEEK_END), read_range, file}, fd};
    return 0;
}

int scratch_file_open(struct scratch_file *file, const char *path, const char *label,
                      struct error *err)
{
    return adopt(file, open(path, O_RDONLY | O_CLOEXEC), label, err);
}

int scratch_file_create(struct scratch_file *file, const char *path, const char *label,
                        struct error *err)
{
    return adopt(file, open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600), label, err);
}

void scratch_file_done(struct scratch_file *file)
{
    if (file->source.read)
        close(file->fd);
    *file = (struct scratch_file){0};
}

int scratch_file_append(struct scratch_file *file, const void *data, size_t length,
                        struct error *err)
{
    struct statvfs disk;

    if (fstatvfs(file->fd, &disk) == 0 && disk.f_blocks > 0 &&
        disk.f_bavail * disk.f_frsize < SCRATCH_RESERVE_BYTES + length)
        return error_set(err, ERR_UNAVAILABLE,
                         "the data directory has no room for %s: %zu MiB must stay free",
                         file->source.name, SCRATCH_RESERVE_BYTES / MIB);
    for (size_t done = 0; done < length;) {
        ssize_t count = write(file->fd, (const char *)data + done, length - done);
        if (count < 0 && errno != EINTR)
            return fail("write", file->source.name, err);
        done += (size_t)MAX(count, 0);
    }
    file->source.size += (int64_t)length;
    return 0;
}
