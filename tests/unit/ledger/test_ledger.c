#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ledger/book.h"
#include "ledger/tab.h"

#define GPU "GPU-0a0a0a0a-0000-0000-0000-000000000000"
#define OTHER_GPU "GPU-1b1b1b1b-0000-0000-0000-000000000000"

enum { CARD = 1000 };

static char folder[64], path[80], bell_path[96];
static struct ledger *owner, *job;
static struct tab tab;

static int set_up(void **state)
{
    snprintf(folder, sizeof folder, "/tmp/berth-ledger-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/ledger", folder);
    snprintf(bell_path, sizeof bell_path, "%s" LEDGER_GROW_FIFO_SUFFIX, path);
    assert_non_null(owner = ledger_create(path));
    job = NULL;
    return 0;
}

static int tear_down(void **state)
{
    ledger_close(owner);
    ledger_close(job);
    unlink(path);
    unlink(bell_path);
    return rmdir(folder);
}

static void lease(enum ledger_mode mode, uint64_t limit)
{
    ledger_reset(owner, &(struct ledger_terms){GPU, mode, limit, .ceiling = CARD}, 1);
    ledger_close(job);
    assert_non_null(job = ledger_open(path));
    assert_int_equal(tab_open(&tab, job, GPU, CARD), 0);
}

static enum verdict take(struct tab *from, uint64_t bytes)
{
    enum verdict verdict = tab_reserve(from, COST_MEMORY, bytes);
    if (verdict == GRANTED)
        tab_settle(from, bytes, bytes);
    return verdict;
}

static void give(struct tab *from, int64_t bytes)
{
    tab_reserve(from, COST_MEMORY, 0);
    tab_settle(from, 0, -bytes);
}

static void make_context(uint64_t bytes)
{
    assert_int_equal(tab_reserve(&tab, COST_CONTEXT, bytes), GRANTED);
    tab_settle_context(&tab, bytes, 1);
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
        struct tab own;
        if (tab_open(&own, job, GPU, CARD) == 0 && tab_reserve(&own, COST_MEMORY, bytes) == GRANTED)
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
    assert_int_equal(take(&tab, 91), REFUSED);
    assert_int_equal(take(&tab, UINT64_MAX), REFUSED);
    assert_int_equal(take(&tab, 90), GRANTED);
    give(&tab, 50);
    assert_int_equal(account().used, 50);
    assert_int_equal(account().allocated, 40);
    assert_int_equal(account().peak, 100);
}

static void a_failed_call_leaves_no_trace(void **state)
{
    lease(LEDGER_COUNT, 100);
    assert_int_equal(tab_reserve(&tab, COST_MEMORY, 5000), GRANTED);
    assert_int_equal(take(&tab, 200), GRANTED);
    tab_settle(&tab, 5000, 0);
    assert_int_equal(account().used, 200);
    assert_int_equal(account().peak, 200);
}

static void a_context_that_ends_refunds_nothing_of_one_being_made(void **state)
{
    for (int made = 0; made <= 1; made++) {
        lease(LEDGER_FIXED, 500);
        make_context(40);
        make_context(40);
        assert_int_equal(tab_reserve(&tab, COST_CONTEXT, 100), GRANTED);
        tab_reserve(&tab, COST_CONTEXT, 0);
        tab_settle_context(&tab, 0, -1);
        assert_int_equal(account().used, 140);
        tab_settle_context(&tab, 100, made);
        assert_int_equal(account().used, made ? 140 : 40);
    }
}

static void unnamed_gpus_get_the_default_terms(void **state)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    struct tab other;
    lease(LEDGER_FIXED, 100);
    assert_int_equal(ledger_view(job, OTHER_GPU, CARD).total, CARD);
    assert_int_equal(ledger_read(owner, accounts), 1);
    assert_int_equal(tab_open(&other, job, OTHER_GPU, CARD), 0);
    assert_int_equal(take(&other, 700), GRANTED);
    assert_int_equal(ledger_read(owner, accounts), 2);
    assert_string_equal(accounts[1].uuid, OTHER_GPU);
    assert_int_equal(accounts[1].mode, LEDGER_ESCAPED);
    assert_int_equal(accounts[1].used, 700);
}

static void the_killed_are_refunded_before_any_refusal(void **state)
{
    lease(LEDGER_FIXED, 100);
    pid_t child = start_holder(80);
    assert_int_equal(take(&tab, 30), REFUSED);
    assert_int_equal(ledger_view(job, GPU, CARD).free, 20);
    kill_holder(child);
    assert_int_equal(take(&tab, 30), GRANTED);
    assert_int_equal(account().used, 30);
}

static void the_dead_do_not_raise_the_peak(void **state)
{
    lease(LEDGER_FIXED, 100);
    kill_holder(start_holder(40));
    assert_int_equal(take(&tab, 50), GRANTED);
    assert_int_equal(account().peak, 50);
}

static void a_leftover_cannot_skew_the_next_lease(void **state)
{
    lease(LEDGER_FIXED, 100);
    assert_true(ledger_was_charged(owner));
    assert_int_equal(take(&tab, 60), GRANTED);
    struct tab leftover = tab;
    struct ledger *old = job;
    job = NULL;
    ledger_reset(owner, NULL, 0);
    assert_false(ledger_was_charged(owner));

    lease(LEDGER_FIXED, 100);
    assert_int_equal(take(&leftover, 500), GRANTED);
    tab_note_refusal(&leftover, 1, true);
    give(&leftover, 60);
    assert_int_equal(take(&tab, 100), GRANTED);
    assert_int_equal(account().used, 100);
    assert_int_equal(account().peak, 100);
    assert_int_equal(account().refusals, 0);
    ledger_close(old);
}

static void *wait_for_room(void *bytes)
{
    enum verdict verdict;
    while ((verdict = take(&tab, (uintptr_t)bytes)) == MUST_WAIT)
        tab_wait(&tab, (uintptr_t)bytes);
    return (void *)(uintptr_t)verdict;
}

/* Returns once the waiter has rung. */
static pthread_t start_waiter(uintptr_t bytes)
{
    pthread_t thread;
    assert_int_equal(mkfifo(bell_path, 0600), 0);
    int bell = open(bell_path, O_RDWR);
    assert_int_equal(pthread_create(&thread, NULL, wait_for_room, (void *)bytes), 0);
    assert_int_equal(read(bell, (char[1]){0}, 1), 1);
    close(bell);
    unlink(bell_path);
    return thread;
}

static enum verdict verdict_of(pthread_t waiter)
{
    void *verdict;
    pthread_join(waiter, &verdict);
    return (uintptr_t)verdict;
}

static void a_wait_ends_with_room_a_refund_or_a_lower_ceiling(void **state)
{
    lease(LEDGER_ELASTIC, 100);
    assert_int_equal(take(&tab, CARD + 1), REFUSED);
    pthread_t waiter = start_waiter(300);
    assert_int_equal(account().wanted, 300);
    assert_int_equal(ledger_resize(owner, GPU, 400), 400);
    assert_int_equal(verdict_of(waiter), GRANTED);

    waiter = start_waiter(200);
    assert_int_equal(account().wanted, 500);
    give(&tab, 100);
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
        granted_bytes += take(&tab, 1) == GRANTED;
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
    take(&tab, 100);
    ledger_begin_reconcile(owner);
    assert_int_equal(ledger_reconcile(owner, GPU, getpid(), 160), 0);
    assert_int_equal(account().used, 160);
    assert_int_equal(tab_context_size(&tab), 60);
    assert_int_equal(ledger_reconcile(owner, GPU, getppid(), 160), -1);
    assert_int_equal(ledger_reconcile(owner, OTHER_GPU, getpid(), 160), -1);

    tab_reserve(&tab, COST_CONTEXT, 0);
    tab_settle_context(&tab, 0, -1);
    assert_int_equal(account().used, 100);
}

static void reconciling_skips_a_process_in_motion(void **state)
{
    lease(LEDGER_FIXED, 500);
    make_context(40);
    ledger_begin_reconcile(owner);
    take(&tab, 100);
    assert_int_equal(ledger_reconcile(owner, GPU, getpid(), 400), 0);
    assert_int_equal(account().used, 140);

    tab_reserve(&tab, COST_MEMORY, 10);
    ledger_begin_reconcile(owner);
    assert_int_equal(ledger_reconcile(owner, GPU, getpid(), 400), 0);
    assert_int_equal(account().used, 150);
}

static void other_versions_are_refused(void **state)
{
    owner->book->magic++;
    assert_null(ledger_open(path));
    assert_int_equal(errno, EPROTO);
    assert_null(ledger_open("/dev/null"));
    assert_int_equal(errno, EPROTO);
}

static void the_owner_survives_scribbling(void **state)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    unsigned seed = 1;
    for (int round = 0; round < 10; round++) {
        for (size_t i = 0; i < sizeof(struct book); i++)
            ((unsigned char *)owner->book)[i] = rand_r(&seed);
        for (size_t i = 0, count = ledger_read(owner, accounts); i < count; i++) {
            assert_true(strlen(accounts[i].uuid) < LEDGER_UUID_SIZE);
            assert_true(accounts[i].mode <= LEDGER_ESCAPED);
        }
        ledger_begin_reconcile(owner);
        ledger_reconcile(owner, GPU, getpid(), 1);
        ledger_resize(owner, GPU, 1);
        lease(LEDGER_FIXED, 100);
        assert_int_equal(take(&tab, 100), GRANTED);
        assert_int_equal(take(&tab, 1), REFUSED);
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
        TEST(the_killed_are_refunded_before_any_refusal),
        TEST(the_dead_do_not_raise_the_peak),
        TEST(a_leftover_cannot_skew_the_next_lease),
        TEST(a_wait_ends_with_room_a_refund_or_a_lower_ceiling),
        TEST(shrinking_never_goes_below_use_in_a_race),
        TEST(reconciling_replaces_the_estimate),
        TEST(reconciling_skips_a_process_in_motion),
        TEST(other_versions_are_refused),
        TEST(the_owner_survives_scribbling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
