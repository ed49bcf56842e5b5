/* Tells the service manager at $NOTIFY_SOCKET, if there is one, how the daemon is. Its watchdog is
 * fed from the loop, so that a loop that hangs gets the daemon restarted. For the loop thread. */
#pragma once

#include "daemon/services.h"

struct notifier;

/* For a daemon that has recovered and listens. It is announced as ready once each storage has been
 * tried, with whatever result, or has taken too long. `services->reloader` must be set. */
struct notifier *notifier_start(const struct services *services);
void notifier_reloading(struct notifier *notifier);
void notifier_reloaded(struct notifier *notifier);
void notifier_stopping(struct notifier *notifier);
/* Its memory goes when the loop next runs. */
void notifier_free(struct notifier *notifier);
