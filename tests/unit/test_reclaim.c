#include "host.h"
#include "memherd/policy/policy.h"
#include "memherd/report/holds.h"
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
    assert_contains(mh_hold_text(by_size->group, MH_DUTY_RECLAIM), "keep");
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
    assert_contains(mh_hold_text(limited->group, MH_DUTY_RECLAIM), "memory.swap.max");
    host->model.memory.swap_total_bytes = host->model.memory.swap_free_bytes = 0;
    host_run(host, 1);
    assert_contains(mh_hold_text(limited->group, MH_DUTY_RECLAIM), "no swap");
    host_free(host);
}

static void test_page_outs_go_on_without_memory_reclaim(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    host->model.lacks_memory_reclaim = true;
    struct job wish = mostly_cold();
    wish.cache_bytes = 64 * MH_MIB;
    struct job *job = host_start(host, wish);
    host_run(host, 40);
    assert_int_equal(job_resident_bytes(job), job->group->total.hot_bytes);
    assert_int_equal(job->cache_bytes, 64 * MH_MIB);
    assert_contains(mh_hold_text(job->group, MH_DUTY_RECLAIM), "no memory.reclaim");
    host_free(host);
}

static void test_a_group_with_nothing_left_blames_no_floor(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job wish = mostly_cold();
    wish.cold_pct = 100;
    struct job *job = host_start(host, wish);
    host_run(host, 40);
    assert_int_equal(job_resident_bytes(job), 0);
    assert_null(mh_hold_text(job->group, MH_DUTY_RECLAIM));
    host_free(host);
}

static void time_swap(struct host *host, struct job *job, uint64_t first_usec, uint64_t row_usec)
{
    mh_policy_review(&host->model, &(struct mh_action){ .kind = MH_ACTION_TRIM,
                                                        .group = job->group,
                                                        .first_refault_usec = first_usec,
                                                        .refault_usec = row_usec });
    host_run(host, 1);
}

static void test_a_refault_costs_what_a_lone_one_usually_does(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *timed = host_start(host, mostly_cold());
    const struct mh_loss *loss = &host_start(host, mostly_cold())->group->reclaim.loss;
    time_swap(host, timed, 9000, 10);
    assert_int_equal(loss->swap_usec, 250);
    for (int i = 0; i < 3; i++)
        time_swap(host, timed, 30, 10);
    assert_int_equal(loss->swap_usec, 30);
    /* A slow disk shows at once. */
    time_swap(host, timed, 8000, 7000);
    assert_int_equal(loss->swap_usec, 7000);
    host_free(host);
}

static void test_a_better_timing_corrects_the_debt(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    struct mh_loss *loss = &job->group->reclaim.loss;
    time_swap(host, job, 9000, 9000);
    loss->debt_usec = 9 * 9000;
    host_run(host, 1);
    assert_true(loss->is_spent);
    time_swap(host, job, 100, 100);
    assert_in_range((uint64_t)loss->debt_usec, 0, 9 * 250);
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
    assert_in_range(host->model.memory.swap_free_bytes, 200 * MH_MIB, 204 * MH_MIB);
    for (int i = 0; i < 4; i++)
        assert_in_range(host->jobs[i].reclaimed_bytes, 45 * MH_MIB, 55 * MH_MIB);
    assert_contains(mh_hold_text(host->jobs[0].group, MH_DUTY_RECLAIM), "swap_limit");
    host_free(host);
}

static void test_swap_is_left_for_cgroups_with_a_limit(void **state)
{
    (void)state;
    static const struct {
        uint64_t own_limit_mib, limit_mib, swap_max_mib, swapped_mib;
    } cases[] = {
        { 0, 64, 0, 200 },    /* the half that swap_limit leaves is enough for it */
        { 0, 250, 0, 150 },   /* it may outgrow its limit by as much again */
        { 0, 1000, 0, 100 },  /* a guess takes at most three quarters */
        { 0, 64, 380, 20 },   /* the administrator has said what it needs */
        { 0, 1000, 16, 200 }, /* or that it gets little */
        { 0, 9000, 0, 200 },  /* it cannot reach a limit above the host's memory */
        { 1000, 64, 0, 200 }, /* what a group gives up is room under its own limit */
    };
    for (size_t i = 0; i < MH_COUNT(cases); i++) {
        struct host *host = host_new(2, 2, 2 * MH_GIB);
        host->model.memory.swap_total_bytes = host->model.memory.swap_free_bytes = 400 * MH_MIB;
        struct job *job = host_start(host, mostly_cold());
        struct job *neighbour = host_start(host, (struct job){ .threads = 1, .bytes = 16 * MH_MIB });
        job->cgroup->limit_bytes = cases[i].own_limit_mib ? cases[i].own_limit_mib * MH_MIB : UINT64_MAX;
        neighbour->cgroup->limit_bytes = cases[i].limit_mib * MH_MIB;
        neighbour->cgroup->swap_room_bytes =
            cases[i].swap_max_mib ? cases[i].swap_max_mib * MH_MIB : UINT64_MAX;
        host_run(host, 60);
        assert_in_range(job->reclaimed_bytes, (cases[i].swapped_mib - 4) * MH_MIB,
                        cases[i].swapped_mib * MH_MIB);
        assert_contains(mh_hold_text(job->group, MH_DUTY_RECLAIM),
                        cases[i].swapped_mib < 200 ? "memory limit" : "swap_limit");
        host_free(host);
    }
}

static void test_refaults_beyond_the_budget_stop_reclaim_until_they_are_paid_off(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    host_run(host, 11);
    uint64_t reclaimed_bytes = job->reclaimed_bytes;
    assert_true(mh_policy_must_brake(&host->model, job->group, 4 * MH_MIB, 0));
    assert_false(mh_policy_must_brake(&host->model, job->group, 4 * MH_KIB, 0));
    /* 256 refaults of 250 microseconds are 64 s of the budget, and too few for a burst. */
    job->next_refault_bytes = MH_MIB;
    host_run(host, 50);
    assert_contains(mh_hold_text(job->group, MH_DUTY_RECLAIM), "refaults");
    assert_int_equal(job->reclaimed_bytes, reclaimed_bytes);
    host_run(host, 15);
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
    assert_contains(mh_hold_text(job->group, MH_DUTY_RECLAIM), "max_pressure");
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
    assert_contains(mh_hold_text(job->group, MH_DUTY_RECLAIM), "compress");
    host_free(host);
}

static struct job under(enum mh_source_id source)
{
    struct job wish = mostly_cold();
    wish.bytes = 256 * MH_MIB;
    wish.settings.cold_source = source;
    return wish;
}

static void test_probing_stops_short_of_what_was_used_since_the_cooling(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, under(MH_SOURCE_PRESSURE));
    uint64_t cold_bytes = job->bytes - mh_set_hot_bytes(job->set);
    host_run(host, 10);
    assert_int_equal(job->reclaimed_bytes, 0);
    host_run(host, 10);
    assert_in_range(job->reclaimed_bytes, cold_bytes - 2 * MH_MIB, cold_bytes);
    host_run(host, 600);
    assert_int_equal(job->lost_bytes, 0);
    host_free(host);
}

static void test_probing_blind_costs_less_than_the_refaults_allowed(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job wish = under(MH_SOURCE_PRESSURE);
    wish.hides_use = true;
    struct job *job = host_start(host, wish);
    uint64_t cold_bytes = job->bytes - mh_set_hot_bytes(job->set);
    host_run(host, 1200);
    assert_int_equal(job->reclaimed_bytes, cold_bytes);
    assert_in_range(job->lost_bytes, 1, 20 * mh_scale(mh_set_hot_bytes(job->set), 0.002));
    host_free(host);
}

static void test_cache_that_is_read_once_goes_and_the_rest_is_protected(void **state)
{
    (void)state;
    for (enum mh_source_id source = MH_SOURCE_IDLE; source <= MH_SOURCE_LRU_GEN; source++) {
        struct host *host = host_new(2, 2, MH_GIB);
        struct job wish = under(source);
        wish.cache_bytes = 300 * MH_MIB;
        wish.hot_cache_bytes = 100 * MH_MIB;
        wish.settings.protect = MH_PROTECT_ON;
        struct job *job = host_start(host, wish);
        host_run(host, 40);
        uint64_t hot_bytes = mh_set_hot_bytes(job->set);
        assert_int_equal(job->cache_bytes, job->hot_cache_bytes);
        assert_int_equal(job_resident_bytes(job), hot_bytes);
        host_run(host, 60);
        hot_bytes += job->hot_cache_bytes;
        assert_in_range(job->group->protect.granted_bytes, hot_bytes, hot_bytes * 5 / 4);
        host_free(host);
    }
}

static void test_generations_keep_to_the_floors(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *by_size = host_start(host, under(MH_SOURCE_LRU_GEN));
    struct job *by_admin = host_start(host, under(MH_SOURCE_LRU_GEN));
    by_size->group->settings.keep_bytes = 150 * MH_MIB;
    by_admin->cgroup->protection[MH_MEMORY_LOW] = (struct mh_protection_value){ 200 * MH_MIB, 200 * MH_MIB };
    host_run(host, 60);
    assert_in_range(job_resident_bytes(by_size), 150 * MH_MIB, 156 * MH_MIB);
    assert_in_range(job_resident_bytes(by_admin), 200 * MH_MIB, 206 * MH_MIB);
    host_free(host);
}

static void test_without_idle_tracking_cold_pages_go_before_the_rest_move(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job wish = under(MH_SOURCE_LRU_GEN);
    wish.settings.place = MH_PLACE_ON;
    struct job *job = host_start(host, wish);
    host_run(host, 9);
    assert_int_equal(job->moved_bytes, 0);
    assert_contains(mh_hold_text(job->group, MH_DUTY_PLACE), "reclaimed first");
    host_run(host, 15);
    assert_true(job_locality(job) > 0.99);
    assert_true(job->moved_bytes < mh_set_hot_bytes(job->set));
    host_free(host);
}

/* The age after a burst, a minute into the watch, that brings back a share of what was taken. */
static uint64_t age_after_burst(double share)
{
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, mostly_cold());
    host_run(host, 59);
    for (int cycle = 0; cycle < 4; cycle++) {
        job->next_refault_bytes = mh_scale(job->reclaimed_bytes, share / 4);
        host_run(host, 1);
    }
    host_run(host, 6);
    uint64_t age_usec = job->group->reclaim.cold_age_usec;
    host_free(host);
    return age_usec;
}

static void test_a_sweep_is_learned_at_once_and_a_move_is_not_taken_for_one(void **state)
{
    (void)state;
    assert_in_range(age_after_burst(1), 120 * MH_SEC, 200 * MH_SEC);
    assert_int_equal(age_after_burst(0.33), 10 * MH_SEC);
}

static void test_of_lukewarm_memory_as_much_goes_as_the_budget_buys(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job wish = mostly_cold();
    wish.lukewarm_share = 0.001;
    struct job *job = host_start(host, wish);
    job->group->settings.max_pressure_pct = 1;
    for (int cycle = 0; cycle < 200; cycle++) {
        job->next_refault_bytes = mh_scale(job->reclaimed_bytes, job->lukewarm_share);
        host_run(host, 1);
    }
    /* 40 refaults a second are 1% of the time, and are what 40,000 pages cause. */
    assert_in_range(job->reclaimed_bytes / 4096, 36000, 42000);
    host_free(host);
}

static void test_thirty_groups_give_evenly_while_swap_lasts(void **state)
{
    (void)state;
    for (enum mh_source_id source = MH_SOURCE_IDLE; source <= MH_SOURCE_PRESSURE; source++) {
        struct host *host = host_new(2, 2, 8 * MH_GIB);
        host->model.memory.swap_total_bytes = host->model.memory.swap_free_bytes = 3000 * MH_MIB;
        for (int i = 0; i < 30; i++)
            host_start(host, under(source));
        host_run(host, 60);
        for (int i = 0; i < 30; i++)
            assert_in_range(host->jobs[i].reclaimed_bytes, 45 * MH_MIB, 55 * MH_MIB);
        host_free(host);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_cold_memory_goes_after_a_slow_start),
        cmocka_unit_test(test_floors_hold),
        cmocka_unit_test(test_nothing_goes_while_the_host_has_room),
        cmocka_unit_test(test_anonymous_memory_stays_without_swap),
        cmocka_unit_test(test_page_outs_go_on_without_memory_reclaim),
        cmocka_unit_test(test_a_group_with_nothing_left_blames_no_floor),
        cmocka_unit_test(test_a_refault_costs_what_a_lone_one_usually_does),
        cmocka_unit_test(test_a_better_timing_corrects_the_debt),
        cmocka_unit_test(test_swap_is_shared_and_never_filled),
        cmocka_unit_test(test_swap_is_left_for_cgroups_with_a_limit),
        cmocka_unit_test(test_refaults_beyond_the_budget_stop_reclaim_until_they_are_paid_off),
        cmocka_unit_test(test_pressure_holds_reclaim),
        cmocka_unit_test(test_memory_that_does_not_compress_stays),
        cmocka_unit_test(test_probing_stops_short_of_what_was_used_since_the_cooling),
        cmocka_unit_test(test_probing_blind_costs_less_than_the_refaults_allowed),
        cmocka_unit_test(test_cache_that_is_read_once_goes_and_the_rest_is_protected),
        cmocka_unit_test(test_generations_keep_to_the_floors),
        cmocka_unit_test(test_without_idle_tracking_cold_pages_go_before_the_rest_move),
        cmocka_unit_test(test_a_sweep_is_learned_at_once_and_a_move_is_not_taken_for_one),
        cmocka_unit_test(test_of_lukewarm_memory_as_much_goes_as_the_budget_buys),
        cmocka_unit_test(test_thirty_groups_give_evenly_while_swap_lasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
