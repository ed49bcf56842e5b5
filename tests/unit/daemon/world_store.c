/* The world's store: one table's log. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/daemon/world.h"
#include "tests/unit/unit.h"

static struct world *world_of(struct store *store)
{
    return CONTAINER_OF(store, struct world, store);
}

static int64_t version_of(const char *url)
{
    struct log_name name = log_name_parse(strrchr(url, '/') + 1);

    if (name.kind != LOG_FILE_COMMIT || name.version >= VERSIONS_MAX)
        ck_abort_msg("unexpected object %s", url);
    return name.version;
}

static struct store_info info_of(const struct object *object)
{
    struct store_info info = {.size = (int64_t)object->bytes.length,
                              .modified_ms = object->written_ms};

    snprintf(info.etag, sizeof(info.etag), "%u", object->writes);
    return info;
}

int64_t world_head(const struct world *world)
{
    int64_t head = VERSIONS_MAX - 1;

    while (head >= 0 && !world->log[head])
        head--;
    return head;
}

void world_delete(struct world *world, int64_t version)
{
    if (world->log[version])
        buf_done(&world->log[version]->bytes);
    free(TAKE(world->log[version]));
}

void world_drop_table(struct world *world)
{
    for (int64_t version = world_head(world); version >= 0; version--)
        world_delete(world, version);
}

/* Promise 1 is checked here. */
static bool write_object(struct world *world, int64_t version, const char *text, bool if_absent)
{
    struct object *object = world->log[version];

    if (object && if_absent)
        return false;
    if (object && strcmp(object->bytes.data, text) != 0)
        ck_abort_msg("seed %" PRIu64 ", crash at step %" PRIu64 ": version %" PRId64
                     " was overwritten",
                     world->seed, world->crash_at_step, version);
    if (!object) {
        object = world->log[version] = xcalloc(1, sizeof(*object));
        buf_puts(&object->bytes, text);
    }
    object->writes = ++world->writes;
    object->written_ms = world->host.wall_ms(&world->host);
    return true;
}

bool world_write(struct world *world, int64_t version, const char *text)
{
    return write_object(world, version, text, true);
}

void world_land_delayed_puts(struct world *world)
{
    for (size_t i = world->delayed_count; i-- > 0;) {
        struct delayed_put *put = &world->delayed[i];
        if (put->lands_ms > world->now_ms)
            continue;
        write_object(world, put->version, buf_text(&put->bytes), world->conditional);
        buf_done(&put->bytes);
        *put = world->delayed[--world->delayed_count];
    }
}

static int outage(struct error *err)
{
    return error_set(err, ERR_STORE_UNAVAILABLE, "the store does not answer");
}

static bool reaches_store(struct world *world)
{
    return world_step(world) && !world->store_down && !world_fault(world);
}

static int get(struct store *store, const char *url, const struct store_range *range,
               struct buf *out, struct store_info *ret_info, struct error *err)
{
    struct world *world = world_of(store);

    if (!reaches_store(world))
        return outage(err);
    world->gets++;
    const struct object *object = text_ends_with(url, ".json") ? world->log[version_of(url)] : NULL;
    if (object) {
        size_t offset = MIN((size_t)range->offset, object->bytes.length);
        buf_append(out, object->bytes.data + offset,
                   MIN((size_t)range->length, object->bytes.length - offset));
        *ret_info = info_of(object);
    }
    if (!world_step(world))
        return outage(err);
    return object ? 0 : error_set(err, ERR_NOT_FOUND, "%s does not exist", url);
}

static int list(struct store *store, const struct store_listing *listing, struct error *err)
{
    struct world *world = world_of(store);

    if (!reaches_store(world))
        return outage(err);
    world->listings++;
    for (int64_t version = strtoll(listing->after, NULL, 10), head = world_head(world);
         version <= head; version++) {
        char name[32];
        snprintf(name, sizeof(name), "%020" PRId64 ".json", version);
        if (world->log[version] &&
            !listing->visit(listing->context,
                            &(struct store_entry){name, false, info_of(world->log[version])}))
            break;
    }
    return world_step(world) ? 0 : outage(err);
}

static void delay(struct world *world, int64_t version, const char *text, int64_t delay_ms)
{
    ck_assert_uint_lt(world->delayed_count, DELAYED_PUTS_MAX);
    struct delayed_put *put = &world->delayed[world->delayed_count++];

    *put = (struct delayed_put){.version = version, .lands_ms = world->now_ms + delay_ms};
    buf_puts(&put->bytes, text);
}

static int put(struct store *store, struct store_write *write, struct error *err)
{
    struct world *world = world_of(store);
    int64_t version = version_of(write->url);
    bool if_absent = write->if_absent && world->conditional;
    enum put_fault fault = world->next_put_fault;
    bool scripted = fault != PUT_SOUND;
    bool created = false;

    if (!world_step(world) || world->store_down)
        return outage(err);
    world->next_put_fault = PUT_SOUND;
    /* PUTs are where the danger is: they fail twice as often. */
    if (!scripted && world_random(world, 100) < 2 * world->fault_percent)
        fault = world_random(world, PUT_FAULT_COUNT);
    if (fault == PUT_INVALID)
        return error_set(err, ERR_INVALID_ARGUMENT, "too much metadata");
    if (fault == PUT_REFUSED)
        return error_set(err, ERR_STORE_REFUSED, "access denied");

    if (fault == PUT_DELAYED || fault == PUT_RESENT_DELAYED)
        delay(world, version, write->data,
              scripted ? PUT_LIFE_MS / 2
                       : world_random(world, world_random(world, 2) ? PUT_LIFE_MS : 200));
    if (fault == PUT_UNANSWERED || fault == PUT_RESENT)
        write_object(world, version, write->data, if_absent);
    bool answered = fault == PUT_SOUND || fault == PUT_RESENT || fault == PUT_RESENT_DELAYED;
    if (answered)
        created = write_object(world, version, write->data, if_absent);
    if (created)
        write->info = info_of(world->log[version]);
    write->unanswered = fault != PUT_SOUND;

    if (!world_step(world) || !answered) {
        write->unanswered = true;
        return outage(err);
    }
    return created ? 0 : error_set(err, ERR_ALREADY_EXISTS, "%s exists", write->url);
}

void world_store_init(struct world *world)
{
    static const struct store_driver driver = {.get = get, .put = put, .list = list};

    world->store = (struct store){.driver = &driver, .root = xstrdup("s3://lake")};
}
