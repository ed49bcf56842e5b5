#include "daemon/service/notifier.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "daemon/service/reloader.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"

#define STARTING_TICK_MS 10
#define TICK_MS_MAX 1000
#define FEEDS_PER_TIMEOUT 4
#define STORAGE_WAIT_MS_MAX 3000

struct notifier {
    const struct services *services;
    uv_timer_t timer;
    uint64_t tick_ms;
    int64_t ready_by_ms;
    bool has_watchdog, ready, stopping;
    char *status; /* the last one sent */
};

/* Every user of the machine can read it, so it quotes no error. */
static char *describe(const struct services *services)
{
    static const char *const troubles[] = {
        [OWNERSHIP_STARTING] = "has not answered yet",
        [OWNERSHIP_UNREACHABLE] = "is unreachable",
        [OWNERSHIP_OTHER_OWNER] = "has another owner",
        [OWNERSHIP_TAKING_OVER] = "is being taken over",
    };
    const struct reload_outcome *reload = reloader_outcome(services->reloader);
    struct buf status = {0};

    buf_puts(&status, "Serving");
    if (reload->failure)
        buf_puts(&status, "; the last reload failed");
    if (reload->restart_keys.count > 0)
        buf_puts(&status, "; changed keys need a restart");
    for (size_t i = 0; i < services->storages->count; i++) {
        const struct storage *storage = &services->storages->items[i];
        enum ownership ownership = owner_status(storage->owner).ownership;

        if (ownership < ARRAY_LEN(troubles) && troubles[ownership])
            buf_printf(&status, "; storage %s %s", storage->config->name, troubles[ownership]);
    }
    return buf_take(&status);
}

static void send_status(struct notifier *notifier, bool with_ready)
{
    char *status = describe(notifier->services);

    if (with_ready || !text_equal(status, notifier->status))
        sd_notifyf(false, "%sSTATUS=%s", with_ready ? "READY=1\n" : "", status);
    free(notifier->status);
    notifier->status = status;
}

static void tick(uv_timer_t *timer)
{
    struct notifier *notifier = timer->data;

    if (notifier->has_watchdog)
        sd_notify(false, "WATCHDOG=1");
    if (notifier->stopping)
        return;
    if (notifier->ready) {
        send_status(notifier, false);
    } else if (!storages_starting(notifier->services->storages) ||
               clock_steady_ms() >= notifier->ready_by_ms) {
        notifier->ready = true;
        send_status(notifier, true);
        uv_timer_start(timer, tick, notifier->tick_ms, notifier->tick_ms);
    }
}

struct notifier *notifier_start(const struct services *services)
{
    struct notifier *notifier = xmalloc(sizeof(*notifier));
    uint64_t timeout_us = 0;

    *notifier = (struct notifier){.services = services,
                                  .tick_ms = TICK_MS_MAX,
                                  .ready_by_ms = clock_steady_ms() + STORAGE_WAIT_MS_MAX,
                                  .has_watchdog = sd_watchdog_enabled(false, &timeout_us) > 0};
    if (notifier->has_watchdog)
        notifier->tick_ms = MIN(MAX(timeout_us / 1000 / FEEDS_PER_TIMEOUT, 1), TICK_MS_MAX);
    uv_timer_init(services->loop, &notifier->timer);
    notifier->timer.data = notifier;
    if (getenv("NOTIFY_SOCKET"))
        uv_timer_start(&notifier->timer, tick, 0, STARTING_TICK_MS);
    return notifier;
}

void notifier_reloading(struct notifier *notifier)
{
    if (notifier->ready && !notifier->stopping)
        sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
}

void notifier_reloaded(struct notifier *notifier)
{
    if (notifier->ready && !notifier->stopping)
        send_status(notifier, true);
}

void notifier_stopping(struct notifier *notifier)
{
    notifier->stopping = true;
    sd_notify(false, "STOPPING=1\nSTATUS=Finishing the requests in hand");
}

static void free_closed(uv_handle_t *timer)
{
    struct notifier *notifier = timer->data;

    free(notifier->status);
    free(notifier);
}

void notifier_free(struct notifier *notifier)
{
    if (notifier)
        uv_close((uv_handle_t *)&notifier->timer, free_closed);
}
