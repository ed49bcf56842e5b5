/* Promises 1 to 4 under seeded faults, crashes and losses of the journal. Engines, appenders and
 * deleters share a table; they retry whatever has no definite answer, sometimes without waiting for
 * one, and sometimes retry what has. A failure names its seed and crash step, which replay it. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/daemon/requests.h"
#include "tests/unit/unit.h"

#define CLIENTS 6
#define TASKS_PER_CLIENT 3
#define TASKS (CLIENTS * TASKS_PER_CLIENT)
/* Unless the variable SIMULATION_SEEDS says how many. */
#define RANDOM_SEEDS 30
#define CRASH_SEEDS 4
#define FAULTY_RUNS_MAX 2000
#define CALM_RUNS_MAX 100000

enum role {
    ENGINE,   /* `put`, and the next version after a conflict */
    APPENDER, /* a blind `commit` */
    DELETER,  /* a `commit` that removes a file, and gives up after a conflict */
    ROLE_COUNT,
};

struct task {
    enum role role;
    char file[32];
    int64_t version; /* the engine's choice, or the deleter's read version */
    bool started;
    unsigned in_flight;
    bool acknowledged;
    int64_t acknowledged_version;
    bool gave_up;
};

struct run {
    struct world *world;
    struct task tasks[TASKS];
    bool calm;
    unsigned direct_writes;
    unsigned unknown_outcomes;
    struct world *backup; /* only its journal is used; NULL if no state is to be lost */
};

struct request {
    struct run *run;
    struct task *task;
    int64_t version;
};

#define expect(run, condition, task)                                                        \
    do {                                                                                    \
        if (!(condition))                                                                   \
            ck_abort_msg("seed %" PRIu64 ", crash at step %" PRIu64 ", %s: not so that %s", \
                         (run)->world->seed, (run)->world->crash_at_step, (task)->file,     \
                         #condition);                                                       \
    } while (0)

static unsigned count_landings(const struct run *run, const struct task *task, int64_t *ret_version)
{
    return count_in_log(run->world, task->role == DELETER ? "remove" : "add", task->file,
                        ret_version);
}

static void check_acknowledgement(const struct request *request, int64_t version)
{
    const struct run *run = request->run;
    struct task *task = request->task;
    int64_t landed = NO_VERSION;

    /* Promise 2. */
    expect(run, count_landings(run, task, &landed) == 1 && landed == version, task);
    for (int64_t earlier = 0; earlier < version; earlier++)
        expect(run, run->world->log[earlier], task);
    /* Promise 3. */
    expect(run, !task->acknowledged || task->acknowledged_version == version, task);
    expect(run, task->role != ENGINE || version == request->version, task);
    task->acknowledged = true;
    task->acknowledged_version = version;
}

static void check_conflict(const struct request *request)
{
    const struct run *run = request->run;
    struct task *task = request->task;
    int64_t landed = NO_VERSION;

    expect(run, task->role != APPENDER, task);
    if (task->role == DELETER) {
        expect(run, count_landings(run, task, &landed) == 0, task);
        task->gave_up = true;
        return;
    }
    count_landings(run, task, &landed);
    expect(run, run->world->log[request->version] && landed != request->version, task);
    if (request->version == task->version)
        task->started = false;
}

static void answered(void *context, const struct commit_answer *answer)
{
    CLEANUP(freep) struct request *request = context;

    request->task->in_flight--;
    if (request->run->world->crashed)
        return;
    if (!answer->err)
        check_acknowledgement(request, answer->version);
    else if (answer->err->kind->status == 409)
        check_conflict(request);
    else if (answer->err->kind->status == 503)
        request->run->unknown_outcomes += answer->err->kind == ERR_COMMIT_OUTCOME_UNKNOWN;
    else
        ck_abort_msg("seed %" PRIu64 ": %s", request->run->world->seed, answer->err->message);
}

static struct submission *submission_of(const struct task *task)
{
    if (task->role == ENGINE)
        return put_file(task->version, task->file);
    if (task->role == APPENDER)
        return append_file(task->file);
    /* Every other one says that it read nothing, and so conflicts with nobody. */
    CLEANUP(freep)
    char *body = xasprintf("{\"read_version\":%" PRId64
                           ",%s\"actions\":[{\"remove\":{\"path\":\"%s\",\"dataChange\":true}}]}",
                           task->version, task->version % 2 ? "\"read\":{}," : "", task->file);
    return commit_json(body, task->file);
}

static void send_request(struct run *run, struct task *task)
{
    struct request *request = xmalloc(sizeof(*request));

    if (!task->started)
        task->version = world_head(run->world) + (task->role == ENGINE);
    task->started = true;
    task->in_flight++;
    *request = (struct request){run, task, task->version};
    sequencer_submit(run->world->sequencer, submission_of(task), answered, request);
}

static bool is_finished(const struct task *task)
{
    return task->acknowledged || task->gave_up;
}

static void act(struct world *world)
{
    struct run *run = world->context;
    struct task *task = &run->tasks[world_random(world, CLIENTS) * TASKS_PER_CLIENT];
    struct task *earlier = task;
    bool restless = !run->calm && world_random(world, 30) == 0;

    for (int i = 1; i < TASKS_PER_CLIENT && is_finished(task); i++)
        task++;
    if (!is_finished(task) && task->in_flight <= restless)
        send_request(run, task);
    else if (restless && earlier->acknowledged && earlier->in_flight == 0)
        send_request(run, earlier);

    if (run->backup && world_random(world, 100) == 0)
        world_copy_journal(run->backup, world);
    if (!run->calm && world->conditional && run->direct_writes < 8 &&
        world_random(world, 40) == 0) {
        CLEANUP(freep) char *file = xasprintf("direct-%u", run->direct_writes++);
        CLEANUP(freep) char *text = engine_commit(file);
        world_write(world, world_head(world) + 1, text);
    }
}

/* The daemon comes back with no journal, or with an old copy and whatever claim that holds. The
 * takeover outlasts the PUTs of the one before. */
static void lose_state(struct world *world)
{
    const struct run *run = world->context;
    unsigned fate = world_random(world, 4);

    if (fate == 0)
        return;
    if (fate == 1)
        world_wipe_journal(world);
    else
        world_copy_journal(world, run->backup);
    world->now_ms += PUT_LIFE_MS;
    world_land_delayed_puts(world);
}

static bool is_over(const struct run *run)
{
    for (size_t i = 0; i < TASKS; i++)
        if (!is_finished(&run->tasks[i]) || run->tasks[i].in_flight > 0)
            return false;
    return sequencer_stats(run->world->sequencer)->pending_claims == 0;
}

static void set_up(struct run *run, struct world *world)
{
    CLEANUP(freep) char *creation = first_commit("one");
    CLEANUP(buf_done) struct buf text = {0};

    *run = (struct run){.world = world};
    buf_puts(&text, creation);
    for (size_t i = 0; i < TASKS; i++) {
        struct task *task = &run->tasks[i];
        task->role = i / TASKS_PER_CLIENT % ROLE_COUNT;
        snprintf(task->file, sizeof(task->file), "file-%zu", i);
        CLEANUP(freep) char *add = engine_commit(task->file);
        if (task->role == DELETER)
            buf_puts(&text, add);
    }
    world_write(world, 0, buf_text(&text));
    world->meanwhile = act;
    world->context = run;
}

static void check_log(const struct run *run)
{
    for (size_t i = 0; i < TASKS; i++) {
        const struct task *task = &run->tasks[i];
        int64_t landed = NO_VERSION;
        expect(run, is_finished(task) && !(task->acknowledged && task->gave_up), task);
        expect(run, count_landings(run, task, &landed) == task->acknowledged, task);
    }
    for (int64_t version = world_head(run->world); version >= 0; version--)
        expect(run, run->world->log[version], run->tasks);
}

/* Runs the clients to their end, without faults if it takes long. Returns the unknown outcomes. */
static unsigned simulate(struct world *world, bool crash_often, bool loses_state)
{
    CLEANUP(world_freep) struct world *backup = loses_state ? world_new(0, false) : NULL;
    struct run run;

    set_up(&run, world);
    run.backup = backup;
    world->while_down = loses_state ? lose_state : NULL;
    for (int i = 0; i < FAULTY_RUNS_MAX && !is_over(&run); i++) {
        if (crash_often && world->crash_at_step <= world->steps)
            world->crash_at_step = world->steps + 1 + world_random(world, 150);
        world_run(world);
    }
    run.calm = true;
    world->fault_percent = 0;
    for (int i = 0; i < CALM_RUNS_MAX && !is_over(&run); i++)
        world_run(world);
    world->meanwhile = NULL;
    world->now_ms += PUT_LIFE_MS;
    world_land_delayed_puts(world);
    check_log(&run);
    return run.unknown_outcomes;
}

static uint64_t random_seeds(void)
{
    const char *text = getenv("SIMULATION_SEEDS");
    int64_t seeds = RANDOM_SEEDS;

    ck_assert_msg(!text || (text_to_int64(text, &seeds) && seeds > 0),
                  "SIMULATION_SEEDS must be a whole number from 1");
    return (uint64_t)seeds;
}

START_TEST(random_faults_and_crashes_keep_the_promises)
{
    uint64_t seeds = random_seeds();
    uint64_t unknown_outcomes = 0;

    for (uint64_t seed = 1; seed <= seeds; seed++) {
        CLEANUP(world_freep) struct world *world = world_new(seed, _i % 2);
        world->fault_percent = world_random(world, 20);
        unknown_outcomes += simulate(world, _i >= 2 || seed % 3 != 0, _i >= 2);
    }
    ck_assert_uint_gt(unknown_outcomes, seeds);
}
END_TEST

START_TEST(a_crash_at_every_step_keeps_the_promises)
{
    uint64_t step = 1;

    for (bool crashed = true; crashed; step++) {
        CLEANUP(world_freep) struct world *world = world_new((uint64_t)_i, _i % 2);
        world->fault_percent = _i % CRASH_SEEDS < 2 ? 0 : 8;
        world->crash_at_step = step;
        simulate(world, false, _i >= CRASH_SEEDS);
        crashed = world->steps >= step;
    }
    ck_assert_uint_gt(step, 100);
}
END_TEST

START_TEST(a_seed_replays_the_same_run)
{
    CLEANUP(world_freep) struct world *first = world_new(7, true);
    CLEANUP(world_freep) struct world *second = world_new(7, true);

    first->fault_percent = second->fault_percent = 10;
    ck_assert_uint_eq(simulate(first, true, true), simulate(second, true, true));
    ck_assert_uint_eq(first->steps, second->steps);
    ck_assert_int_eq(first->now_ms, second->now_ms);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_faults_and_crashes_keep_the_promises, 0, 4);
    tcase_add_loop_test(tests, a_crash_at_every_step_keeps_the_promises, 0, CRASH_SEEDS + 2);
    tcase_add_test(tests, a_seed_replays_the_same_run);
}
