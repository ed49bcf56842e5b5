#include "daemon/fronts/unity/memos.h"

#include "lib/text.h"

#define MEMOS_MAX 4096
#define MEMOS_BYTES_MAX (8 * MIB)

struct memo {
    char *id;
    char *name;
    json_t *protocol;
    json_t *metadata;
    int64_t updated_ms;
    char *reply;
};

/* Each table has one place, which it may have to share. */
struct memos {
    struct memo *places[MEMOS_MAX];
    size_t bytes;
};

struct memos *memos_new(void)
{
    return xcalloc(1, sizeof(struct memos));
}

static void forget(struct memos *memos, size_t place)
{
    struct memo *memo = TAKE(memos->places[place]);

    if (!memo)
        return;
    memos->bytes -= strlen(memo->reply);
    free(memo->id);
    free(memo->name);
    free(memo->reply);
    json_decref(memo->protocol);
    json_decref(memo->metadata);
    free(memo);
}

void memos_free(struct memos *memos)
{
    for (size_t place = 0; memos && place < MEMOS_MAX; place++)
        forget(memos, place);
    free(memos);
}

/* An id begins with eight digits that are as good as random. */
static size_t place_of(const struct memo_key *key)
{
    return strtoul(key->id, NULL, 16) % MEMOS_MAX;
}

const char *memos_get(const struct memos *memos, const struct memo_key *key)
{
    const struct memo *memo = memos->places[place_of(key)];

    if (!memo || memo->protocol != key->protocol || memo->metadata != key->metadata ||
        memo->updated_ms != key->updated_ms || !text_equal(memo->id, key->id) ||
        !text_equal(memo->name, key->name))
        return NULL;
    return memo->reply;
}

void memos_put(struct memos *memos, const struct memo_key *key, const char *reply)
{
    size_t place = place_of(key);
    size_t bytes = strlen(reply);

    if (bytes > MEMOS_BYTES_MAX)
        return;
    for (size_t i = 0; i == 0 || memos->bytes + bytes > MEMOS_BYTES_MAX; i++)
        forget(memos, (place + i) % MEMOS_MAX);
    memos->places[place] = xmalloc(sizeof(struct memo));
    *memos->places[place] = (struct memo){.id = xstrdup(key->id),
                                          .name = xstrdup(key->name),
                                          .protocol = json_incref(key->protocol),
                                          .metadata = json_incref(key->metadata),
                                          .updated_ms = key->updated_ms,
                                          .reply = xstrdup(reply)};
    memos->bytes += bytes;
}
