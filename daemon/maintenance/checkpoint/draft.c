#include "daemon/maintenance/checkpoint/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/clock.h"
#include "lib/random.h"
#include "proto/checkpointing/encoder.h"

#define SIDECAR_FOLDER "_sidecars/"

void checkpoint_draft_done(struct checkpoint_draft *draft)
{
    for (size_t i = 0; i < draft->count; i++) {
        free((char *)draft->files[i]->source.name);
        free(draft->files[i]);
    }
    free(draft->files);
    if (draft->is_open)
        close(draft->fd);
}

static int scratch_failed(const char *verb, struct error *err)
{
    return error_set(err, ERR_UNAVAILABLE, "cannot %s a file in the job's scratch folder: %m",
                     verb);
}

/* All files lie end to end in one that has no name. */
static int open_scratch(struct checkpoint_draft *draft, const char *folder, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/checkpoint-XXXXXX", folder);

    draft->fd = mkostemp(path, O_CLOEXEC);
    draft->is_open = draft->fd >= 0;
    return !draft->is_open || unlink(path) < 0 ? scratch_failed("create", err) : 0;
}

static int read_file(const struct byte_source *source, int64_t offset, size_t length,
                     struct buf *out, struct error *err)
{
    const struct draft_file *file = source->context;
    char *to = buf_reserve(out, length);

    for (size_t done = 0; done < length;) {
        ssize_t got =
            pread(file->fd, to + done, length - done, file->offset + offset + (off_t)done);
        if (got == 0)
            errno = ENODATA;
        if (got <= 0 && errno != EINTR)
            return scratch_failed("read", err);
        done += (size_t)MAX(got, 0);
    }
    buf_commit(out, length);
    return 0;
}

/* Takes `name`. */
static const struct byte_source *begin_file(struct checkpoint_draft *draft, const char *name)
{
    struct draft_file *file = xmalloc(sizeof(*file));

    *file = (struct draft_file){{name, 0, read_file, file}, draft->fd, draft->size_bytes};
    draft->files =
        array_grow(draft->files, draft->count, &draft->capacity, sizeof(struct draft_file *));
    draft->files[draft->count++] = file;
    return &file->source;
}

static int append(void *context, const void *data, size_t length, struct error *err)
{
    struct checkpoint_draft *draft = context;

    for (size_t done = 0; done < length;) {
        ssize_t written = write(draft->fd, (const char *)data + done, length - done);
        if (written < 0 && errno != EINTR)
            return scratch_failed("write", err);
        done += (size_t)MAX(written, 0);
    }
    draft->size_bytes += (int64_t)length;
    draft->files[draft->count - 1]->source.size += (int64_t)length;
    return 0;
}

static int write_classic(struct checkpoint_draft *draft, struct encoder *encoder, struct error *err)
{
    begin_file(draft, xasprintf("%020" PRId64 ".checkpoint.parquet", draft->facts.version));
    return encoder_write_file(encoder, (struct parquet_sink){append, draft}, &draft->facts.actions,
                              err);
}

/* A JSON file and at least one sidecar: what Spark writes, and so what every reader has met. */
static int write_v2(struct checkpoint_draft *draft, struct encoder *encoder,
                    const struct checkpoint_contents *contents, struct error *err)
{
    struct checkpoint_facts *facts = &draft->facts;
    CLEANUP(buf_done) struct buf manifest = {0};

    facts->actions = checkpoint_write_manifest(contents, &manifest);
    for (int more = 1; more; facts->actions++) {
        const struct byte_source *sidecar =
            begin_file(draft, xasprintf(SIDECAR_FOLDER "%s.parquet", random_uuid().text));

        more =
            encoder_write_file(encoder, (struct parquet_sink){append, draft}, &facts->actions, err);
        if (more < 0)
            return -1;
        checkpoint_write_sidecar(sidecar->name + strlen(SIDECAR_FOLDER), sidecar->size,
                                 clock_wall_ms(), &manifest);
    }
    snprintf(facts->v2.name, sizeof(facts->v2.name), "%020" PRId64 ".checkpoint.%s.json",
             facts->version, random_uuid().text);
    facts->v2.size_bytes = (int64_t)manifest.length;
    begin_file(draft, xstrdup(facts->v2.name));
    return append(draft, manifest.data, manifest.length, err);
}

static void report(const void *task, int64_t done, int64_t total)
{
    task_progress(task, "writing actions", done, total);
}

int checkpoint_draft_write(struct checkpoint_draft *draft, const struct task *task,
                           const struct checkpoint_contents *contents, struct error *err)
{
    const struct snapshot_summary *summary = snapshot_summary(contents->snapshot);
    const struct encoder_options options = {contents, task->threads, report, task};
    CLEANUP(encoder_freep) struct encoder *encoder = encoder_new(&options);

    draft->facts.version = summary->version;
    draft->facts.add_files = summary->num_files;
    draft->fingerprint = snapshot_fingerprint(contents->snapshot);
    if (open_scratch(draft, task->scratch, err) < 0 ||
        (contents->is_v2 ? write_v2(draft, encoder, contents, err)
                         : write_classic(draft, encoder, err)) < 0)
        return -1;
    draft->facts.size_bytes = draft->size_bytes;
    return 0;
}

static int open_sidecar(void *context, const char *name, struct byte_source *ret_source,
                        struct error *err)
{
    const struct checkpoint_draft *draft = context;

    for (size_t i = 0; i < draft->count; i++) {
        if (text_equal(text_after(draft->files[i]->source.name, SIDECAR_FOLDER), name)) {
            *ret_source = draft->files[i]->source;
            return 0;
        }
    }
    return error_set(err, ERR_CORRUPT_LOG, "there is no sidecar %s", name);
}

int checkpoint_draft_verify(struct checkpoint_draft *draft, const struct task *task,
                            struct error *err)
{
    CLEANUP(replay_freep) struct replay *replay = replay_new(task->log.table);
    CLEANUP(snapshot_unrefp) struct snapshot *snapshot = NULL;
    struct checkpoint_facts found;
    const struct checkpoint_files files = {
        .version = draft->facts.version,
        .parts = &draft->files[draft->count - 1]->source,
        .part_count = 1,
        .is_json = draft->facts.v2.name[0] != '\0',
        .open_sidecar = open_sidecar,
        .context = draft,
        .facts = &found,
    };

    task_progress(task, "verifying", 0, 0);
    replay_keep_tombstones(replay);
    replay_drop_add_bodies(replay);
    if (replay_checkpoint(replay, &files, err) < 0 || replay_finish(replay, &snapshot, err) < 0)
        return error_wrap(err, "the new checkpoint cannot be read back, so it was not published");
    if (found.actions != draft->facts.actions || found.add_files != draft->facts.add_files ||
        snapshot_fingerprint(snapshot) != draft->fingerprint)
        return error_set(
            err, ERR_INTERNAL,
            "the new checkpoint does not give the table back, so it was not published");
    return 0;
}
