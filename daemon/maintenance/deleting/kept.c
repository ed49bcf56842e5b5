#include "daemon/maintenance/deleting/kept.h"

#include <sys/stat.h>

#include "daemon/catalog/loader.h"
#include "lib/location.h"
#include "lib/uri.h"
#include "proto/feature.h"
#include "proto/vector_file.h"

#define FILE_SCHEME "file://"

/* What a mark was made from. */
enum mark_kind {
    MARK_KEY,
    MARK_NAME, /* a file's last segment, in whatever folder */
    MARK_INODE,
};

static uint64_t mark_of(enum mark_kind kind, const void *data, size_t length)
{
    uint64_t mark = hash_bytes(data, length) + kind;

    return mark ? mark : 1;
}

static uint64_t name_mark(const char *path)
{
    const char *name = path_base_name(path);

    return mark_of(MARK_NAME, name, strlen(name));
}

/* Of the file that `path` leads to; 0 if there is none, or no path. */
static uint64_t inode_mark(const char *path)
{
    struct stat status;

    if (!path || stat(path, &status) < 0)
        return 0;
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    return mark_of(MARK_INODE, identity, sizeof(identity));
}

char *local_path(const struct table_log *log, const char *key)
{
    const char *folder = text_after(log->table, FILE_SCHEME);

    return folder ? xasprintf("%s/%s", folder, key) : NULL;
}

static void add_key(struct kept *kept, struct file_key key)
{
    CLEANUP(freep) char *text = xmemdup(key.text.data, key.text.length);
    CLEANUP(freep)
    char *path = key.foreign ? xstrdup(text_after(text, FILE_SCHEME)) : local_path(kept->log, text);
    uint64_t inode = inode_mark(path);

    if (inode != 0)
        mark_set_add(&kept->marks, inode);
    if (!key.foreign)
        mark_set_add(&kept->marks, mark_of(MARK_KEY, key.text.data, key.text.length));

    /* A mount, another scheme or a `..` may lead back into the table. */
    if (key.foreign || strstr(text, "../")) {
        CLEANUP(freep) char *decoded = uri_decode(key.text.data, key.text.length);
        mark_set_add(&kept->marks, name_mark(text));
        if (decoded)
            mark_set_add(&kept->marks, name_mark(decoded));
    }
}

/* Some writers do not encode a path, and some readers end it at a `?` or `#`. */
static void add_other_readings(struct kept *kept, struct span uri)
{
    if (memchr(uri.data, '%', uri.length))
        mark_set_add(&kept->marks, mark_of(MARK_KEY, uri.data, uri.length));
    for (size_t i = 0; i < uri.length; i++) {
        if (uri.data[i] == '?' || uri.data[i] == '#') {
            add_key(kept, path_key(kept->log->table, (struct span){uri.data, i}, &kept->scratch));
            return;
        }
    }
}

static int check_protocol(const struct action *action, struct error *err)
{
    json_auto_t *body = json_parse_lenient(action->body);

    if (!body)
        return error_set(err, ERR_CORRUPT_LOG, "protocol cannot be read");
    return protocol_check_writable(body, err) < 0 ? -1 : table_loads_check(body, err);
}

int kept_add_action(void *context, const struct action *action, struct error *err)
{
    struct kept *kept = context;
    struct file_key vector;

    if (action->kind == ACTION_PROTOCOL)
        return check_protocol(action, err);
    if (!action_is_file(action->kind))
        return 0;
    add_key(kept, path_key(kept->log->table, action->subject, &kept->scratch));
    add_other_readings(kept, action->subject);
    if (!vector_file_key(kept->log->table, action, &kept->scratch, &vector))
        return 0;
    if (vector.text.length == 0)
        return error_set(err, ERR_CORRUPT_LOG,
                         "the deletion vector of '%.*s' names no file, so any file may be needed",
                         (int)action->subject.length, action->subject.data);
    add_key(kept, vector);
    return 0;
}

bool kept_has(const struct kept *kept, const char *key)
{
    if (mark_set_has(&kept->marks, mark_of(MARK_KEY, key, strlen(key))) ||
        mark_set_has(&kept->marks, name_mark(key)))
        return true;
    CLEANUP(freep) char *path = local_path(kept->log, key);
    uint64_t inode = inode_mark(path);

    return inode != 0 && mark_set_has(&kept->marks, inode);
}

void kept_add_if_link(struct kept *kept, const char *key)
{
    CLEANUP(freep) char *path = local_path(kept->log, key);
    struct stat status;

    if (path && lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        add_key(kept, (struct file_key){.text = span_of(key)});
}

void kept_done(struct kept *kept)
{
    mark_set_done(&kept->marks);
    buf_done(&kept->scratch);
    *kept = (struct kept){0};
}
