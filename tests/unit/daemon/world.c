#include "tests/unit/daemon/world.h"

#include "lib/log.h"
#include "tests/unit/unit.h"

#define WALL_EPOCH_MS INT64_C(1800000000000)

/* The linker sends run_in_parallel() here, so that a seed decides everything. */
void __wrap_run_in_parallel(size_t count, unsigned threads_max, void (*work)(void *, size_t),
                            void *context);
void __wrap_run_in_parallel(size_t count, UNUSED unsigned threads_max, void (*work)(void *, size_t),
                            void *context)
{
    for (size_t i = 0; i < count; i++)
        work(context, i);
}

unsigned world_random(struct world *world, unsigned bound)
{
    world->random = world->random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(world->random >> 33) % bound;
}

bool world_fault(struct world *world)
{
    return world_random(world, 100) < world->fault_percent;
}

/* What the loop and the outside world do while a round waits, or while none runs. */
static void pass_time(struct world *world)
{
    bool stall = world_fault(world) && world_random(world, 20) == 0;

    world->now_ms += 1 + world_random(world, stall ? 2 * ANSWER_MS_MAX : 10);
    world_land_delayed_puts(world);
    if (world->meanwhile)
        world->meanwhile(world);
    sequencer_tick(world->sequencer);
}

bool world_step(struct world *world)
{
    if (!world->crashed && ++world->steps == world->crash_at_step)
        world->crashed = true;
    if (!world->crashed)
        pass_time(world);
    return !world->crashed;
}

static struct world *world_of(struct sequencer_host *host)
{
    return CONTAINER_OF(host, struct world, host);
}

static int64_t steady_ms(struct sequencer_host *host)
{
    return world_of(host)->now_ms;
}

static int64_t wall_ms(struct sequencer_host *host)
{
    return WALL_EPOCH_MS + world_of(host)->now_ms;
}

static int permit(struct sequencer_host *host, UNUSED const char *table,
                  enum store_condition *ret_condition, struct error *err)
{
    struct world *world = world_of(host);

    if (world_fault(world) && world_random(world, 4) == 0)
        return error_set(err, ERR_NOT_OWNER, "the lease has run out");
    *ret_condition = world->conditional ? CONDITION_HONOURED : CONDITION_IGNORED;
    return 0;
}

static int find_store(struct sequencer_host *host, UNUSED const char *table,
                      struct store **ret_store, UNUSED struct error *err)
{
    *ret_store = &world_of(host)->store;
    return 0;
}

static int check_open(UNUSED struct sequencer_host *host, UNUSED const char *table,
                      UNUSED struct error *err)
{
    return 0;
}

static bool is_deleting(struct sequencer_host *host, UNUSED const char *table)
{
    return world_of(host)->deleting;
}

static void run(struct sequencer_host *host, UNUSED const char *table, UNUSED bool replays,
                lane_fn *work, lane_fn *done, void *context)
{
    struct world *world = world_of(host);

    if (world->job.work)
        ck_abort_msg("two rounds at once on one table");
    world->job = (struct job){work, done, context};
}

static void request_tick(UNUSED struct sequencer_host *host)
{
}

static void head_seen(UNUSED struct sequencer_host *host, UNUSED const char *table,
                      UNUSED int64_t version)
{
}

static void run_job(struct world *world)
{
    struct job job = world->job;

    if (!job.work)
        return;
    job.work(job.context);
    world->job = (struct job){0};
    job.done(job.context);
}

static void start_daemon(struct world *world)
{
    struct error err;

    world->crashed = false;
    world->claim_ended_lazily = false;
    world->host.cache = cache_new(MIB);
    assert_ok(sequencer_open(&world->host, &world->sequencer, &err));
}

static void crash_daemon(struct world *world)
{
    world->crashed = true;
    sequencer_stop(world->sequencer);
    run_job(world);
    sequencer_free(world->sequencer);
    cache_free(world->host.cache);
}

void world_run(struct world *world)
{
    if (!world->crashed) {
        pass_time(world);
        run_job(world);
    }
    if (world->crashed) {
        crash_daemon(world);
        if (world->while_down)
            world->while_down(world);
        start_daemon(world);
    }
}

void world_run_for(struct world *world, int64_t duration_ms)
{
    for (int64_t end_ms = world->now_ms + duration_ms; world->now_ms < end_ms;)
        world_run(world);
}

struct world *world_new(uint64_t seed, bool conditional)
{
    struct world *world = xcalloc(1, sizeof(*world));

    log_silence();
    world->seed = seed;
    world->random = seed;
    world->now_ms = 1000000;
    world->conditional = conditional;
    world_store_init(world);
    world_journal_init(world);
    world->host = (struct sequencer_host){
        .journal = &world->journal,
        .put_life_ms = PUT_LIFE_MS,
        .steady_ms = steady_ms,
        .wall_ms = wall_ms,
        .permit = permit,
        .find_store = find_store,
        .check_open = check_open,
        .is_deleting = is_deleting,
        .run = run,
        .request_tick = request_tick,
        .head_seen = head_seen,
    };
    start_daemon(world);
    return world;
}

void world_free(struct world *world)
{
    if (!world)
        return;
    crash_daemon(world);
    world_drop_table(world);
    world_wipe_journal(world);
    for (size_t i = 0; i < world->delayed_count; i++)
        buf_done(&world->delayed[i].bytes);
    free(world->store.root);
    free(world);
}
