/* Finds the tables under a location and registers them. Everything here is for the loop thread.
 *
 * Tables are reported depth first, each folder's entries in byte order, however the listings
 * overlap in time. So the same store and catalog give the same names, in a dry run too. */
#pragma once

#include "daemon/services.h"
#include "lib/error.h"

/* Levels below the location. A deeper folder is reported as skipped. */
#define DISCOVERY_DEPTH_MAX 32
/* Folders seen and not yet searched. More end the search with ERR_TOO_LARGE. */
#define DISCOVERY_FOLDERS_PENDING_MAX 250000

struct discovery;

enum finding_outcome {
    FINDING_REGISTERED,
    FINDING_WOULD_REGISTER,
    FINDING_KNOWN,
    FINDING_SKIPPED,
};

/* A table, or a folder that could not be searched. It is valid during the call. */
struct finding {
    enum finding_outcome outcome;
    const char *location;
    const char *name;   /* NULL if skipped */
    int64_t version;    /* NO_VERSION for such a folder */
    const char *reason; /* NULL unless skipped */
};

struct discovery_counts {
    int64_t folders;
    int64_t tables;
    int64_t registered;
};

/* Neither function is called before discovery_start() returns, or may call discovery_free(). */
struct discovery_sink {
    /* After false, the search pauses until discovery_resume(). */
    bool (*found)(void *context, const struct finding *finding);
    /* Called once and last. `err` is NULL if the search is complete. */
    void (*end)(void *context, const struct error *err);
    void *context;
};

struct discovery_request {
    const struct principal *principal; /* needs VERB_ADMIN on the location */
    const char *request_id;
    const char *location;
    bool dry_run;
};

int discovery_start(const struct services *services, const struct discovery_request *request,
                    const struct discovery_sink *sink, struct discovery **ret_discovery,
                    struct error *err);
/* May call the sink before it returns. */
void discovery_resume(struct discovery *discovery);
struct discovery_counts discovery_counts(const struct discovery *discovery);
/* Stops the search, and the sink hears no more. What was registered stays. */
void discovery_free(struct discovery *discovery);
