#include "lib/store/probe.h"

#include <string.h>

#include "lib/log.h"
#include "lib/parallel.h"
#include "lib/random.h"
#include "lib/text.h"

#define RACES 4
#define WRITERS 8

struct writer {
    struct uuid_text content;
    struct store_write write;
    bool won;
    struct error err;
};

struct race {
    struct store *store;
    struct writer writers[WRITERS];
};

struct probe {
    struct store *store;
    const char *folder;
    struct text_list urls; /* everything that may have been written */
    bool wrote;
};

static const char *fresh_url(struct probe *probe)
{
    char *url = xasprintf("%s/probe-%s", probe->folder, random_uuid().text);

    text_list_add(&probe->urls, url);
    return url;
}

static void write_once(struct store *store, const char *url, bool if_absent, struct writer *writer)
{
    writer->content = random_uuid();
    writer->write = (struct store_write){
        .url = url,
        .data = writer->content.text,
        .length = strlen(writer->content.text),
        .if_absent = if_absent,
    };
    writer->won = store_put(store, &writer->write, &writer->err) == 0;
}

static bool was_refused(const struct writer *writer)
{
    return !writer->won && writer->err.kind == ERR_STORE_REFUSED;
}

/* Fails unless the writer won or lost. */
static int check_answered(const struct writer *writer, struct error *err)
{
    if (writer->won || writer->err.kind == ERR_ALREADY_EXISTS)
        return 0;
    *err = writer->err;
    return -1;
}

static int try_in_turn(struct probe *probe, enum store_condition *ret_condition, struct error *err)
{
    const char *url = fresh_url(probe);
    struct writer first;
    struct writer second;

    /* A plain write comes first, so that a refusal of the second is about its condition. */
    write_once(probe->store, url, false, &first);
    if (!first.won) {
        *err = first.err;
        return -1;
    }
    probe->wrote = true;
    write_once(probe->store, url, true, &second);
    if (was_refused(&second)) {
        *ret_condition = CONDITION_REJECTED;
        return 0;
    }
    *ret_condition = second.won ? CONDITION_IGNORED : CONDITION_HONOURED;
    return check_answered(&second, err);
}

static void run_writer(void *context, size_t index)
{
    struct race *race = context;

    write_once(race->store, race->writers[index].write.url, true, &race->writers[index]);
}

/* Some stores look and then write, which only concurrent writers can show. */
static int try_at_once(struct probe *probe, enum store_condition *ret_condition, struct error *err)
{
    CLEANUP(buf_done) struct buf stored = {0};
    struct race race = {.store = probe->store};
    const char *url = fresh_url(probe);
    unsigned winners = 0;
    unsigned in_doubt = 0;

    for (size_t i = 0; i < WRITERS; i++)
        race.writers[i].write.url = url;
    run_in_parallel(WRITERS, WRITERS, run_writer, &race);
    for (size_t i = 0; i < WRITERS; i++) {
        if (check_answered(&race.writers[i], err) < 0)
            return -1;
        winners += race.writers[i].won;
        in_doubt += race.writers[i].write.unanswered;
    }
    if (winners == 0 && in_doubt == 0) {
        *ret_condition = CONDITION_REJECTED; /* it fails the condition even for a new object */
        return 0;
    }

    if (store_get(probe->store, url, NULL, &stored, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < WRITERS; i++)
        if (race.writers[i].won && strcmp(race.writers[i].content.text, buf_text(&stored)) != 0)
            *ret_condition = CONDITION_IGNORED;
    return 0;
}

int store_probe(struct store *store, const char *folder, enum store_condition *ret_condition,
                struct error *err)
{
    struct probe probe = {.store = store, .folder = folder};
    enum store_condition condition = CONDITION_IGNORED;
    struct error cleanup;

    int result = try_in_turn(&probe, &condition, err);
    for (int i = 0; i < RACES && result == 0 && condition == CONDITION_HONOURED; i++)
        result = try_at_once(&probe, &condition, err);
    /* A store that takes no write would only make the caller wait a second time. */
    if (probe.wrote &&
        store_remove(store, (const char *const *)probe.urls.items, probe.urls.count, &cleanup) < 0)
        log_warning("the probe's objects stay in %s: %s", folder, cleanup.message);
    text_list_done(&probe.urls);

    if (result < 0)
        return error_wrap(err, "probing for conditional writes");
    *ret_condition = condition;
    return 0;
}

const char *store_condition_name(enum store_condition condition)
{
    static const char *const names[] = {[CONDITION_HONOURED] = "honoured",
                                        [CONDITION_IGNORED] = "ignored",
                                        [CONDITION_REJECTED] = "rejected"};

    return names[condition];
}

struct sought_name {
    const char *name;
    bool listed;
};

static bool note_sought(void *context, const struct store_entry *entry)
{
    struct sought_name *sought = context;

    sought->listed = strcmp(entry->name, sought->name) == 0;
    return !sought->listed;
}

int store_probe_consistency(struct store *store, const char *folder, bool *ret_consistent,
                            struct error *err)
{
    CLEANUP(freep) char *name = xasprintf("probe-%s", random_uuid().text);
    CLEANUP(freep) char *url = xasprintf("%s/%s", folder, name);
    struct sought_name sought = {.name = name};
    struct store_write write = {.url = url, .data = name, .length = strlen(name)};
    struct store_info info;
    struct error ignored;

    int result = store_put(store, &write, err);
    if (result == 0)
        result = store_list(
            store,
            &(struct store_listing){.folder = folder, .visit = note_sought, .context = &sought},
            err);
    if (result == 0)
        result = store_stat(store, url, &info, err);
    *ret_consistent = result == 0 && sought.listed;
    store_remove(store, (const char *[]){url}, 1, &ignored);
    return result < 0 && err->kind != ERR_NOT_FOUND ? -1 : 0;
}
