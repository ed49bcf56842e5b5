/* Reads the configuration and the certificate again, off the loop, and puts the new principals,
 * policies and certificate in force together or not at all. For the loop thread. */
#pragma once

#include "daemon/http/tls.h"
#include "daemon/services.h"

struct reload_outcome {
    int64_t count;                 /* of the reloads that have ended */
    int64_t at_ms;                 /* when the last did */
    char *failure;                 /* NULL if it worked */
    struct text_list restart_keys; /* as of the last that worked */
};

struct reload_hooks {
    void (*began)(void *context);
    /* `identity` is the certificate to present from now on, borrowed; NULL keeps the present. */
    void (*ended)(void *context, struct tls_identity *identity);
    void *context;
};

/* `overrides` are those that `services->config` was loaded with, and must outlive it. */
struct reloader *reloader_new(struct services *services, const struct config_overrides *overrides,
                              const struct reload_hooks *hooks);
/* While one is under way, another follows it. */
void reloader_request(struct reloader *reloader);
const struct reload_outcome *reloader_outcome(const struct reloader *reloader);

/* Drops what is being read. The loop must then run while the reloader is busy. */
void reloader_stop(struct reloader *reloader);
bool reloader_busy(const struct reloader *reloader);
/* Frees every configuration that it put in force, so it comes after all their users. */
void reloader_free(struct reloader *reloader);
