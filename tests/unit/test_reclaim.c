#include "host.h"
#include "memherd/policy/policy.h"
#include "testing.h"

static struct job mostly_cold(void)
{
    return (
        struct job){ .threads = 1, .bytes = 512 * MH_MIB, .cold_pct = 75, .settings.reclaim = MH_RECLAIM_ON };
}

static void test_all_cold_memory_goes_after_a_slow_start(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    host_run(host, 10);
    assert_in_range(job->reclaimed_bytes, 1, 8 * MH_MIB);
    host_run(host, 12);
    assert_int_equal(job_resident_bytes(job), job->group->total.hot_bytes);
    host_free(host);
}

static void test_floors_hold(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *by_size = host_start(host, mostly_cold());
    struct job *by_share = host_start(host, mostly_cold());
    struct job *by_admin = host_start(host, mostly_cold());
    by_size->group->settings.keep_bytes = 300 * MH_MIB;
    by_share->group->settings.keep_pct = 50;
    by_admin->cgroup->protection[MH_MEMORY_LOW] = (struct mh_protection_value){ 400 * MH_MIB, 400 * MH_MIB };
    host_run(host, 60);
    assert_int_equal(job_resident_bytes(by_size), 300 * MH_MIB);
    assert_int_equal(job_resident_bytes(by_share), 256 * MH_MIB);
    assert_int_equal(job_resident_bytes(by_admin), 400 * MH_MIB);
    assert_contains(by_size->group->holding[MH_DUTY_RECLAIM], "keep");
    host_free(host);
}

static void test_nothing_goes_while_the_host_has_room(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    job->group->settings.reclaim_above_pct = 80;
    host_run(host, 40);
    assert_int_equal(job->reclaimed_bytes, 0);
    host->foreign_bytes[0] = host->foreign_bytes[1] = 640 * MH_MIB;
    host_run(host, 40);
    assert_in_range(job->reclaimed_bytes, 150 * MH_MIB, 220 * MH_MIB);
    host_free(host);
}

static void test_anonymous_memory_stays_without_swap(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *limited = host_start(host, mostly_cold());
    struct job *files_only = host_start(host, mostly_cold());
    limited->cgroup->swap_room_bytes = 0;
    files_only->group->settings.reclaim = MH_RECLAIM_FILE;
    host_run(host, 40);
    assert_int_equal(limited->reclaimed_bytes + files_only->reclaimed_bytes, 0);
    assert_contains(limited->group->holding[MH_DUTY_RECLAIM], "memory.swap.max");
    host->model.memory.swap_total_bytes = host->model.memory.swap_free_bytes = 0;
    host_run(host, 1);
    assert_contains(limited->group->holding[MH_DUTY_RECLAIM], "no swap");
    host_free(host);
}

static void test_swap_is_shared_and_never_filled(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    host->model.memory.swap_total_bytes = host->model.memory.swap_free_bytes = 400 * MH_MIB;
    for (int i = 0; i < 4; i++)
        host_start(host, mostly_cold());
    host_run(host, 60);
    assert_in_range(host->model.memory.swap_free_bytes, 40 * MH_MIB, 44 * MH_MIB);
    for (int i = 0; i < 4; i++)
        assert_in_range(host->jobs[i].reclaimed_bytes, 85 * MH_MIB, 95 * MH_MIB);
    host_free(host);
}

static void test_refaults_stop_reclaim_and_lengthen_the_age_which_then_relaxes(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    host_run(host, 11);
    uint64_t reclaimed_bytes = job->reclaimed_bytes;
    assert_true(mh_policy_must_brake(&host->model, job->group, 4 * MH_MIB, 0));
    assert_false(mh_policy_must_brake(&host->model, job->group, 4 * MH_KIB, 0));
    job->next_refault_bytes = 4 * MH_MIB;
    host_run(host, 1);
    assert_int_equal(job->group->reclaim.cold_age_usec, 20 * MH_SEC);
    assert_contains(job->group->holding[MH_DUTY_RECLAIM], "refaults");
    host_run(host, 7);
    assert_int_equal(job->reclaimed_bytes, reclaimed_bytes);
    host_run(host, 250);
    assert_int_equal(job->group->reclaim.cold_age_usec, 10 * MH_SEC);
    assert_true(job->reclaimed_bytes > reclaimed_bytes);
    host_free(host);
}

static void test_pressure_holds_reclaim(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    for (int cycle = 0; cycle < 30; cycle++) {
        job->next_stall_usec = 2 * MH_MSEC;
        host_run(host, 1);
    }
    assert_int_equal(job->reclaimed_bytes, 0);
    assert_contains(job->group->holding[MH_DUTY_RECLAIM], "max_pressure");
    host_free(host);
}

static void test_memory_that_does_not_compress_stays(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    host_run(host, 5);
    mh_policy_review(&host->model, &(struct mh_action){ .kind = MH_ACTION_EVICT,
                                                        .group = job->group,
                                                        .done_bytes = 32 * MH_MIB,
                                                        .swapped_bytes = 32 * MH_MIB,
                                                        .compressed_bytes = 32 * MH_MIB });
    host_run(host, 60);
    assert_int_equal(job->reclaimed_bytes, 0);
    assert_contains(job->group->holding[MH_DUTY_RECLAIM], "compress");
    host_free(host);
}

static void test_probing_under_pressure_ends_at_the_working_set(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job wish = mostly_cold();
    wish.bytes = 256 * MH_MIB;
    wish.settings.cold_source = MH_SOURCE_PRESSURE;
    struct job *job = host_start(host, wish);
    uint64_t cold_bytes = wish.bytes - mh_set_hot_bytes(job->set);
    host_run(host, 300);
    assert_in_range(job->reclaimed_bytes, cold_bytes, cold_bytes + 8 * MH_MIB);
    host_free(host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_cold_memory_goes_after_a_slow_start),
        cmocka_unit_test(test_floors_hold),
        cmocka_unit_test(test_nothing_goes_while_the_host_has_room),
        cmocka_unit_test(test_anonymous_memory_stays_without_swap),
        cmocka_unit_test(test_swap_is_shared_and_never_filled),
        cmocka_unit_test(test_refaults_stop_reclaim_and_lengthen_the_age_which_then_relaxes),
        cmocka_unit_test(test_pressure_holds_reclaim),
        cmocka_unit_test(test_memory_that_does_not_compress_stays),
        cmocka_unit_test(test_probing_under_pressure_ends_at_the_working_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
