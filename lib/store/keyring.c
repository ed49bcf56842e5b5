#include "lib/store/keyring.h"

#include <pthread.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/text.h"

/* Credentials are renewed this long before they expire, or half-way if they are short-lived. */
#define RENEW_AHEAD_MS (5 * MS_PER_MINUTE)
/* Keys without an expiry are read again this often, in case their file was rewritten. */
#define REREAD_MS (5 * MS_PER_MINUTE)
/* The pause after a fetch: longer while old credentials still serve. */
#define PAUSE_MS_MIN 250
#define PAUSE_MS_MAX 30000

struct keyring {
    struct chain_options options;
    bool is_fixed;
    pthread_mutex_t fetch_lock; /* held for a whole fetch; taken before `lock` */
    struct error failure;       /* why there is nothing usable; under `fetch_lock` */

    pthread_mutex_t lock; /* never held while waiting */
    struct credentials held;
    bool fetching;
    int64_t fetched_at_ms; /* both by the steady clock */
    int64_t due_at_ms;
};

struct keyring *keyring_new(const struct chain_options *options)
{
    struct keyring *keyring = xcalloc(1, sizeof(*keyring));

    keyring->options = *options;
    pthread_mutex_init(&keyring->fetch_lock, NULL);
    pthread_mutex_init(&keyring->lock, NULL);
    return keyring;
}

struct keyring *keyring_new_fixed(struct credentials credentials)
{
    struct keyring *keyring = keyring_new(&(struct chain_options){0});

    keyring->is_fixed = true;
    keyring->held = credentials;
    keyring->due_at_ms = INT64_MAX;
    return keyring;
}

void keyring_free(struct keyring *keyring)
{
    if (!keyring)
        return;
    credentials_done(&keyring->held);
    pthread_mutex_destroy(&keyring->fetch_lock);
    pthread_mutex_destroy(&keyring->lock);
    free(keyring);
}

static bool is_usable(const struct keyring *keyring)
{
    return keyring->held.expires_ms > clock_wall_ms();
}

enum s3_freshness keyring_freshness(struct keyring *keyring)
{
    enum s3_freshness freshness = S3_CREDENTIALS_FRESH;

    pthread_mutex_lock(&keyring->lock);
    if (!is_usable(keyring))
        freshness = S3_CREDENTIALS_MISSING;
    else if (!keyring->fetching && clock_steady_ms() >= keyring->due_at_ms)
        freshness = S3_CREDENTIALS_AGEING;
    pthread_mutex_unlock(&keyring->lock);
    return freshness;
}

bool keyring_copy(struct keyring *keyring, struct credentials *ret_credentials)
{
    const struct credentials *held = &keyring->held;

    pthread_mutex_lock(&keyring->lock);
    bool usable = is_usable(keyring);
    if (usable)
        *ret_credentials = credentials_make(held->access_key_id, held->secret_access_key,
                                            held->session_token, held->expires_ms);
    pthread_mutex_unlock(&keyring->lock);
    return usable;
}

static int64_t next_fetch_in_ms(const struct credentials *held, bool fetched)
{
    int64_t left_ms = held->expires_ms - clock_wall_ms();

    if (!fetched)
        return MAX(PAUSE_MS_MIN, MIN(left_ms / 4, PAUSE_MS_MAX));
    if (held->expires_ms == INT64_MAX)
        return REREAD_MS;
    return MAX(left_ms / 2, left_ms - RENEW_AHEAD_MS);
}

/* The caller holds `fetch_lock`. */
static void fetch_if_due(struct keyring *keyring, int64_t deadline_ms)
{
    struct credentials fresh = {0};

    pthread_mutex_lock(&keyring->lock);
    int64_t now_ms = clock_steady_ms();
    bool usable = is_usable(keyring);
    bool may_retry = !keyring->failure.kind || now_ms >= keyring->fetched_at_ms + PAUSE_MS_MIN;
    bool due = usable ? now_ms >= keyring->due_at_ms : may_retry;
    keyring->fetching = due;
    pthread_mutex_unlock(&keyring->lock);
    if (!due)
        return;

    /* While the old ones serve, a source that hangs must leave the caller time to use them. */
    if (usable)
        deadline_ms = now_ms + (deadline_ms - now_ms) / 2;
    bool fetched =
        credential_chain_fetch(&keyring->options, deadline_ms, &fresh, &keyring->failure) == 0;
    if (fetched)
        keyring->failure.kind = NULL;
    else if (usable)
        log_warning("keeping the old AWS credentials: %s", keyring->failure.message);

    pthread_mutex_lock(&keyring->lock);
    if (fetched) {
        credentials_done(&keyring->held);
        keyring->held = fresh;
    }
    keyring->fetching = false;
    keyring->fetched_at_ms = clock_steady_ms();
    keyring->due_at_ms = keyring->fetched_at_ms + next_fetch_in_ms(&keyring->held, fetched);
    pthread_mutex_unlock(&keyring->lock);
}

int keyring_refresh(struct keyring *keyring, int64_t deadline_ms, struct error *err)
{
    int result = 0;

    if (keyring_freshness(keyring) == S3_CREDENTIALS_FRESH)
        return 0;
    pthread_mutex_lock(&keyring->fetch_lock);
    fetch_if_due(keyring, deadline_ms);
    if (keyring_freshness(keyring) == S3_CREDENTIALS_MISSING)
        result = keyring->failure.kind
                     ? error_set(err, keyring->failure.kind, "%s", keyring->failure.message)
                     : error_set(err, ERR_STORE_UNAVAILABLE, "the AWS credentials just expired");
    pthread_mutex_unlock(&keyring->fetch_lock);
    return result;
}

bool keyring_doubt(struct keyring *keyring, const struct credentials *refused)
{
    if (keyring->is_fixed)
        return false;
    pthread_mutex_lock(&keyring->lock);
    bool replaced = !text_equal(keyring->held.access_key_id, refused->access_key_id) ||
                    !text_equal(keyring->held.session_token, refused->session_token);
    if (!replaced)
        keyring->due_at_ms = MIN(keyring->due_at_ms, keyring->fetched_at_ms + PAUSE_MS_MIN);
    bool hopeful = replaced || clock_steady_ms() >= keyring->due_at_ms;
    pthread_mutex_unlock(&keyring->lock);
    return hopeful;
}
