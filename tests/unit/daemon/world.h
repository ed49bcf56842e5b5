/* A simulated world for the sequencer: a store, a journal, threads and a clock, all in memory and
 * all driven by one seed.
 *
 * Every call that the sequencer makes on the store or the journal has a step before its effect and
 * one after. At a step the daemon may crash, time may pass, a delayed PUT may land, and the loop
 * may handle whatever the test's clients do. The store itself fails the test if a commit is ever
 * replaced by other bytes. */
#pragma once

#include "daemon/commit/sequencer.h"
#include "lib/map.h"

#define TABLE "s3://lake/t"
#define PUT_LIFE_MS 20000

enum put_fault {
    PUT_SOUND,
    PUT_REFUSED,        /* no effect, and the store says so */
    PUT_VANISHES,       /* no effect, no answer */
    PUT_UNANSWERED,     /* takes effect, no answer */
    PUT_DELAYED,        /* no answer, and lands later */
    PUT_RESENT,         /* takes effect, and the answer is that to a second attempt */
    PUT_RESENT_DELAYED, /* a second attempt overtakes the first */
    PUT_FAULT_COUNT,
    PUT_INVALID, /* refused, as any attempt would be; only on request */
};

struct object {
    struct buf bytes;
    unsigned writes; /* the world's count when it was written: its ETag */
    int64_t written_ms;
};

struct delayed_put {
    int64_t version;
    struct buf bytes;
    int64_t lands_ms;
};

struct memory_receipt {
    struct receipt receipt;
    bool erased;
};

struct job {
    lane_fn *work;
    lane_fn *done;
    void *context;
};

#define VERSIONS_MAX 2048
#define DELAYED_PUTS_MAX 256

struct world {
    uint64_t seed;
    uint64_t random;
    int64_t now_ms;

    /* For the test to set. */
    bool conditional;
    unsigned fault_percent;
    enum put_fault next_put_fault;
    bool store_down;
    bool deleting;
    uint64_t crash_at_step; /* 0 for never */
    void (*meanwhile)(struct world *world);
    void (*while_down)(struct world *world); /* between a crash and the restart */
    void *context;

    uint64_t steps;
    bool crashed; /* until world_run() restarts the daemon; its answers reach nobody */
    unsigned listings;
    unsigned gets;

    struct store store;
    struct object *log[VERSIONS_MAX];
    unsigned writes;
    struct delayed_put delayed[DELAYED_PUTS_MAX];
    size_t delayed_count;

    struct journal journal;
    struct claim *claim;
    bool claim_ended_lazily; /* not durable yet */
    struct stray_put stray;
    struct buf condemned;
    struct memory_receipt *receipts;
    size_t receipt_count;
    size_t receipt_capacity;
    struct seen_version seen;

    struct sequencer_host host;
    struct sequencer *sequencer;
    struct job job;
};

struct world *world_new(uint64_t seed, bool conditional);
void world_free(struct world *world);
DEFINE_CLEANUP(struct world *, world_free)

/* From 0 to `bound` - 1. */
unsigned world_random(struct world *world, unsigned bound);
/* True with the world's fault rate. */
bool world_fault(struct world *world);
/* Returns false once the daemon has crashed. */
bool world_step(struct world *world);

/* Lets a little time pass, runs the round that is due, and restarts the daemon after a crash. */
void world_run(struct world *world);
void world_run_for(struct world *world, int64_t duration_ms);

/* world_store.c */
void world_store_init(struct world *world);
int64_t world_head(const struct world *world);
/* As a writer that goes straight to the store with a conditional PUT. False if it exists. */
bool world_write(struct world *world, int64_t version, const char *text);
void world_drop_table(struct world *world);
void world_delete(struct world *world, int64_t version);
void world_land_delayed_puts(struct world *world);

/* world_journal.c */
void world_journal_init(struct world *world);
void world_wipe_journal(struct world *world);
/* Replaces the journal of `to`, which may be a world that never runs. */
void world_copy_journal(struct world *to, const struct world *from);
