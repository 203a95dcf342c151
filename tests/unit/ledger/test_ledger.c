#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "ledger/ledger_file.h"
#include "ledger/ledger_handle.h"

#define GPU "GPU-0a0a0a0a-0000-0000-0000-000000000000"
#define OTHER_GPU "GPU-1b1b1b1b-0000-0000-0000-000000000000"

enum { GPU_TOTAL = 1000 };

static char folder[64], path[80], grow_fifo_path[96];
static struct ledger *owner, *job;
static struct ledger_handle handle;

static int set_up(void **state)
{
    snprintf(folder, sizeof folder, "/tmp/berth-ledger-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/ledger", folder);
    snprintf(grow_fifo_path, sizeof grow_fifo_path, "%s" LEDGER_GROW_FIFO_SUFFIX, path);
    assert_non_null(owner = ledger_create(path));
    job = NULL;
    return 0;
}

static int tear_down(void **state)
{
    ledger_close(owner);
    ledger_close(job);
    unlink(path);
    unlink(grow_fifo_path);
    return rmdir(folder);
}

static void lease(enum ledger_mode mode, uint64_t limit)
{
    ledger_reset(owner, &(struct ledger_terms){GPU, mode, limit, .ceiling = GPU_TOTAL}, 1);
    ledger_close(job);
    assert_non_null(job = ledger_open(path));
    assert_int_equal(ledger_handle_open(&handle, job, GPU, GPU_TOTAL), 0);
}

static enum ledger_verdict take(struct ledger_handle *from, uint64_t bytes)
{
    enum ledger_verdict verdict = ledger_handle_reserve(from, COST_MEMORY, bytes);
    if (verdict == GRANTED)
        ledger_handle_settle(from, bytes, bytes);
    return verdict;
}

static void give(struct ledger_handle *from, int64_t bytes)
{
    ledger_handle_reserve(from, COST_MEMORY, 0);
    ledger_handle_settle(from, 0, -bytes);
}

static void make_context(uint64_t bytes)
{
    assert_int_equal(ledger_handle_reserve(&handle, COST_CONTEXT, bytes), GRANTED);
    ledger_handle_settle_context(&handle, bytes, 1);
}

static struct ledger_account account(void)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    assert_true(ledger_read(owner, accounts) > 0);
    return accounts[0];
}

/* Returns once the child has reserved the bytes, in a call that it never settles. */
static pid_t start_holder(uint64_t bytes)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        struct ledger_handle own;
        if (ledger_handle_open(&own, job, GPU, GPU_TOTAL) == 0 &&
            ledger_handle_reserve(&own, COST_MEMORY, bytes) == GRANTED)
            raise(SIGSTOP);
        _exit(1);
    }
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    return child;
}

static void kill_holder(pid_t child)
{
    kill(child, SIGKILL);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void a_fixed_share_holds_to_the_byte(void **state)
{
    lease(LEDGER_FIXED, 100);
    make_context(10);
    assert_int_equal(take(&handle, 91), REFUSED);
    assert_int_equal(take(&handle, UINT64_MAX), REFUSED);
    assert_int_equal(take(&handle, 90), GRANTED);
    give(&handle, 50);
    assert_int_equal(account().used, 50);
    assert_int_equal(account().allocated, 40);
    assert_int_equal(account().peak, 100);
}

static void a_failed_call_leaves_no_trace(void **state)
{
    lease(LEDGER_COUNT, 100);
    assert_int_equal(ledger_handle_reserve(&handle, COST_MEMORY, 5000), GRANTED);
    assert_int_equal(take(&handle, 200), GRANTED);
    ledger_handle_settle(&handle, 5000, 0);
    assert_int_equal(account().used, 200);
    assert_int_equal(account().peak, 200);
}

static void a_context_that_ends_refunds_nothing_of_one_being_made(void **state)
{
    for (int made = 0; made <= 1; made++) {
        lease(LEDGER_FIXED, 500);
        make_context(40);
        make_context(40);
        assert_int_equal(ledger_handle_reserve(&handle, COST_CONTEXT, 100), GRANTED);
        ledger_handle_reserve(&handle, COST_CONTEXT, 0);
        ledger_handle_settle_context(&handle, 0, -1);
        assert_int_equal(account().used, 140);
        ledger_handle_settle_context(&handle, 100, made);
        assert_int_equal(account().used, made ? 140 : 40);
    }
}

static void unnamed_gpus_get_the_default_terms(void **state)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    struct ledger_handle other;
    lease(LEDGER_FIXED, 100);
    assert_int_equal(ledger_view(job, OTHER_GPU, GPU_TOTAL).total, GPU_TOTAL);
    assert_int_equal(ledger_read(owner, accounts), 1);
    assert_int_equal(ledger_handle_open(&other, job, OTHER_GPU, GPU_TOTAL), 0);
    assert_int_equal(take(&other, 700), GRANTED);
    assert_int_equal(ledger_read(owner, accounts), 2);
    assert_string_equal(accounts[1].uuid, OTHER_GPU);
    assert_int_equal(accounts[1].mode, LEDGER_ESCAPED);
    assert_int_equal(accounts[1].used, 700);
}

static void killed_processes_are_refunded_before_any_refusal(void **state)
{
    lease(LEDGER_FIXED, 100);
    pid_t child = start_holder(80);
    assert_int_equal(take(&handle, 30), REFUSED);
    assert_int_equal(ledger_view(job, GPU, GPU_TOTAL).free, 20);
    kill_holder(child);
    assert_int_equal(take(&handle, 30), GRANTED);
    assert_int_equal(account().used, 30);
}

static void dead_processes_do_not_raise_the_peak(void **state)
{
    lease(LEDGER_FIXED, 100);
    kill_holder(start_holder(40));
    assert_int_equal(take(&handle, 50), GRANTED);
    assert_int_equal(account().peak, 50);
}

static void a_leftover_process_cannot_skew_the_next_lease(void **state)
{
    lease(LEDGER_FIXED, 100);
    assert_true(ledger_was_charged(owner));
    assert_int_equal(take(&handle, 60), GRANTED);
    struct ledger_handle leftover = handle;
    struct ledger *old = job;
    job = NULL;
    ledger_reset(owner, NULL, 0);
    assert_false(ledger_was_charged(owner));

    lease(LEDGER_FIXED, 100);
    assert_int_equal(take(&leftover, 500), GRANTED);
    ledger_handle_note_refusal(&leftover, 1, true);
    give(&leftover, 60);
    assert_int_equal(take(&handle, 100), GRANTED);
    assert_int_equal(account().used, 100);
    assert_int_equal(account().peak, 100);
    assert_int_equal(account().refusals, 0);
    ledger_close(old);
}

static void *wait_for_room(void *bytes)
{
    enum ledger_verdict verdict;
    while ((verdict = take(&handle, (uintptr_t)bytes)) == MUST_WAIT)
        ledger_handle_wait(&handle, (uintptr_t)bytes);
    return (void *)(uintptr_t)verdict;
}

/* Returns once the waiter has written to the grow FIFO. */
static pthread_t start_waiter(uintptr_t bytes)
{
    pthread_t thread;
    assert_int_equal(mkfifo(grow_fifo_path, 0600), 0);
    int grow_fifo = open(grow_fifo_path, O_RDWR);
    assert_int_equal(pthread_create(&thread, NULL, wait_for_room, (void *)bytes), 0);
    assert_int_equal(read(grow_fifo, (char[1]){0}, 1), 1);
    close(grow_fifo);
    unlink(grow_fifo_path);
    return thread;
}

static enum ledger_verdict verdict_of(pthread_t waiter)
{
    void *verdict;
    pthread_join(waiter, &verdict);
    return (uintptr_t)verdict;
}

static void a_wait_ends_with_room_a_refund_or_a_lower_ceiling(void **state)
{
    lease(LEDGER_ELASTIC, 100);
    assert_int_equal(take(&handle, GPU_TOTAL + 1), REFUSED);
    pthread_t waiter = start_waiter(300);
    assert_int_equal(account().wanted, 300);
    assert_int_equal(ledger_resize(owner, GPU, 400), 400);
    assert_int_equal(verdict_of(waiter), GRANTED);

    waiter = start_waiter(200);
    assert_int_equal(account().wanted, 500);
    give(&handle, 100);
    assert_int_equal(verdict_of(waiter), GRANTED);

    waiter = start_waiter(200);
    ledger_set_ceiling(owner, GPU, 599);
    assert_int_equal(verdict_of(waiter), REFUSED);
    assert_int_equal(account().wanted, 0);
    assert_int_equal(ledger_resize(owner, GPU, 0), 400);
}

static atomic_bool racing;
static _Atomic uint64_t granted_bytes;

static void *take_bytes(void *unused)
{
    while (racing)
        granted_bytes += take(&handle, 1) == GRANTED;
    return unused;
}

static void shrinking_never_goes_below_use_in_a_race(void **state)
{
    pthread_t thread;
    int overdrafts = 0;
    lease(LEDGER_ELASTIC, 0);
    ledger_set_ceiling(owner, GPU, UINT64_MAX);
    racing = true;
    assert_int_equal(pthread_create(&thread, NULL, take_bytes, NULL), 0);
    while (granted_bytes < 100000) {
        ledger_resize(owner, GPU, UINT64_MAX);
        uint64_t limit = ledger_resize(owner, GPU, 0);
        overdrafts += granted_bytes > limit;
    }
    racing = false;
    pthread_join(thread, NULL);
    assert_int_equal(overdrafts, 0);
    assert_int_equal(account().used, granted_bytes);
}

static void reconciling_replaces_the_estimate(void **state)
{
    lease(LEDGER_FIXED, 500);
    make_context(40);
    take(&handle, 100);
    ledger_begin_reconcile(owner);
    assert_int_equal(ledger_reconcile(owner, GPU, getpid(), 160), 0);
    assert_int_equal(account().used, 160);
    assert_int_equal(ledger_handle_context_size(&handle), 60);
    assert_int_equal(ledger_reconcile(owner, GPU, getppid(), 160), -1);
    assert_int_equal(ledger_reconcile(owner, OTHER_GPU, getpid(), 160), -1);

    ledger_handle_reserve(&handle, COST_CONTEXT, 0);
    ledger_handle_settle_context(&handle, 0, -1);
    assert_int_equal(account().used, 100);
}

static void reconciling_skips_a_process_that_allocates(void **state)
{
    lease(LEDGER_FIXED, 500);
    make_context(40);
    ledger_begin_reconcile(owner);
    take(&handle, 100);
    assert_int_equal(ledger_reconcile(owner, GPU, getpid(), 400), 0);
    assert_int_equal(account().used, 140);

    ledger_handle_reserve(&handle, COST_MEMORY, 10);
    ledger_begin_reconcile(owner);
    assert_int_equal(ledger_reconcile(owner, GPU, getpid(), 400), 0);
    assert_int_equal(account().used, 150);
}

static double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * INT64_C(1000000000) + now.tv_nsec) / 1e9;
}

static void launch(struct ledger_handle *from, int times)
{
    while (times--)
        ledger_handle_count_launch(from);
}

/* Returns the number of the next mark, or 0 if there is none. */
static uint64_t take_launch(void)
{
    struct launch_mark mark;
    return ledger_take_launch(owner, &mark) ? mark.number : 0;
}

static void the_first_launch_after_each_reading_is_marked(void **state)
{
    lease(LEDGER_ELASTIC, 100);
    for (int round = 0; round < 3; round++) {
        double before = monotonic_seconds();
        launch(&handle, 1);
        double after = monotonic_seconds();
        launch(&handle, 9);
        struct launch_mark mark;
        assert_true(ledger_take_launch(owner, &mark));
        assert_int_equal(mark.number, 10 * round + 1);
        assert_true(before <= mark.at && mark.at <= after);
        assert_int_equal(take_launch(), 0);
    }
}

static void launches_count_only_in_their_own_lease(void **state)
{
    lease(LEDGER_ELASTIC, 100);
    launch(&handle, 5);
    ledger_reset(owner, &(struct ledger_terms){GPU, LEDGER_ELASTIC, 100}, 1);
    launch(&handle, 5);
    assert_int_equal(take_launch(), 0);
    lease(LEDGER_ELASTIC, 100);
    launch(&handle, 5);
    assert_int_equal(take_launch(), 1);
}

static void a_half_written_mark_is_dropped_and_blocks_no_other(void **state)
{
    struct launch_record *record = &owner->file->extension.launches;
    lease(LEDGER_ELASTIC, 100);
    launch(&handle, 1);
    assert_int_equal(take_launch(), 1);

    record->claimed = true; /* a process is killed before it has written anything */
    assert_int_equal(take_launch(), 0);
    record->claimed = true; /* and another after it has written the number */
    record->number = ++record->count;
    assert_int_equal(take_launch(), 0);
    launch(&handle, 1);
    assert_int_equal(take_launch(), 3);
}

enum { LAUNCHERS = 4, LAUNCHES_EACH = 500000 };

static _Atomic int launchers_left;

static void *launch_many(void *unused)
{
    launch(&handle, LAUNCHES_EACH);
    launchers_left--;
    return unused;
}

static void racing_launches_are_all_counted(void **state)
{
    pthread_t threads[LAUNCHERS];
    lease(LEDGER_ELASTIC, 100);
    launchers_left = LAUNCHERS;
    for (int i = 0; i < LAUNCHERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_many, NULL), 0);
    for (struct launch_mark last = {0}, mark; launchers_left;) {
        if (!ledger_take_launch(owner, &mark))
            continue;
        assert_true(mark.number > last.number && mark.at >= last.at);
        last = mark;
    }
    for (int i = 0; i < LAUNCHERS; i++)
        pthread_join(threads[i], NULL);
    take_launch();
    launch(&handle, 1);
    assert_int_equal(take_launch(), LAUNCHERS * LAUNCHES_EACH + 1);
}

static void other_versions_are_refused(void **state)
{
    owner->file->magic++;
    assert_null(ledger_open(path));
    assert_int_equal(errno, EPROTO);
    assert_null(ledger_open("/dev/null"));
    assert_int_equal(errno, EPROTO);
}

static void the_owner_survives_a_corrupt_file(void **state)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    unsigned seed = 1;
    for (int round = 0; round < 10; round++) {
        for (size_t i = 0; i < sizeof(struct ledger_file); i++)
            ((unsigned char *)owner->file)[i] = rand_r(&seed);
        for (size_t i = 0, count = ledger_read(owner, accounts); i < count; i++) {
            assert_true(strlen(accounts[i].uuid) < LEDGER_UUID_SIZE);
            assert_true(accounts[i].mode <= LEDGER_ESCAPED);
        }
        ledger_begin_reconcile(owner);
        ledger_reconcile(owner, GPU, getpid(), 1);
        ledger_resize(owner, GPU, 1);
        lease(LEDGER_FIXED, 100);
        assert_int_equal(take(&handle, 100), GRANTED);
        assert_int_equal(take(&handle, 1), REFUSED);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_fixed_share_holds_to_the_byte),
        TEST(a_failed_call_leaves_no_trace),
        TEST(a_context_that_ends_refunds_nothing_of_one_being_made),
        TEST(unnamed_gpus_get_the_default_terms),
        TEST(killed_processes_are_refunded_before_any_refusal),
        TEST(dead_processes_do_not_raise_the_peak),
        TEST(a_leftover_process_cannot_skew_the_next_lease),
        TEST(a_wait_ends_with_room_a_refund_or_a_lower_ceiling),
        TEST(shrinking_never_goes_below_use_in_a_race),
        TEST(reconciling_replaces_the_estimate),
        TEST(reconciling_skips_a_process_that_allocates),
        TEST(the_first_launch_after_each_reading_is_marked),
        TEST(launches_count_only_in_their_own_lease),
        TEST(a_half_written_mark_is_dropped_and_blocks_no_other),
        TEST(racing_launches_are_all_counted),
        TEST(other_versions_are_refused),
        TEST(the_owner_survives_a_corrupt_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
