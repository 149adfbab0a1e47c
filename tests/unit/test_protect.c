#include "host.h"
#include "memherd/report/holds.h"
#include "testing.h"

static struct job working(uint64_t bytes)
{
    return (struct job){ .threads = 1, .bytes = bytes, .settings.protect = MH_PROTECT_ON };
}

static uint64_t min_of(const struct mh_cgroup *cgroup)
{
    return cgroup->protection[MH_MEMORY_MIN].current_bytes;
}

static uint64_t low_of(const struct mh_cgroup *cgroup)
{
    return cgroup->protection[MH_MEMORY_LOW].current_bytes;
}

static void set_min(struct mh_cgroup *cgroup, uint64_t bytes)
{
    cgroup->protection[MH_MEMORY_MIN] = (struct mh_protection_value){ bytes, bytes };
}

static void cool(struct job *job, size_t hot_spots)
{
    for (size_t i = 0; i < job->set->spots.count; i++)
        job->set->spots.items[i].is_hot = i < hot_spots;
}

static void test_parent_covers_its_children_and_the_administrators_claims(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *a = host_start(host, working(200 * MH_MIB));
    struct job *higher = host_start(host, working(200 * MH_MIB));
    set_min(higher->cgroup, 500 * MH_MIB);
    set_min(&host->model.cgroups.items[0], 500 * MH_MIB);
    host_run(host, 1);
    assert_in_range(min_of(a->cgroup), 200 * MH_MIB, 250 * MH_MIB);
    assert_int_equal(min_of(higher->cgroup), 500 * MH_MIB);
    assert_int_equal(min_of(&host->model.cgroups.items[0]), min_of(a->cgroup) + 500 * MH_MIB);

    a->group->settings.protect = higher->group->settings.protect = MH_PROTECT_OFF;
    host_run(host, 1);
    assert_int_equal(min_of(a->cgroup) + min_of(&host->model.cgroups.items[0]), 500 * MH_MIB);
    host_free(host);
}

static void test_it_rises_at_once_and_falls_slowly_and_only_in_peace(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *job = host_start(host, working(MH_GIB));
    cool(job, HOST_SPOTS / 4);
    host_run(host, 5);
    cool(job, HOST_SPOTS);
    host_run(host, 1);
    assert_true(min_of(job->cgroup) > MH_GIB);

    cool(job, HOST_SPOTS / 4);
    for (int cycle = 0; cycle < 60; cycle++) {
        job->next_refault_bytes = cycle % 5 ? 0 : MH_MIB;
        host_run(host, 1);
    }
    assert_true(min_of(job->cgroup) > MH_GIB);
    host_run(host, 120);
    assert_in_range(min_of(job->cgroup), 256 * MH_MIB, 320 * MH_MIB);
    host_free(host);
}

static void test_it_does_not_cover_what_reclaim_has_taken(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job wish = working(400 * MH_MIB);
    wish.settings.reclaim = MH_RECLAIM_ON;
    struct job *job = host_start(host, wish);
    host_run(host, 5);
    assert_true(min_of(job->cgroup) > 400 * MH_MIB);
    cool(job, HOST_SPOTS / 4);
    for (int cycle = 0; cycle < 200 && job->reclaimed_bytes < 290 * MH_MIB; cycle++)
        host_run(host, 1);
    host_run(host, 1);
    assert_in_range(job->reclaimed_bytes, 290 * MH_MIB, 300 * MH_MIB);
    assert_in_range(min_of(job->cgroup), 100 * MH_MIB, 128 * MH_MIB);
    host_free(host);
}

static void test_a_rough_estimate_gets_a_wider_margin(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *exact = host_start(host, working(200 * MH_MIB));
    struct job *fair = host_start(host, working(200 * MH_MIB));
    struct job *rough = host_start(host, working(200 * MH_MIB));
    fair->group->working_error_bytes = 4 * MH_MIB;
    rough->group->working_error_bytes = 30 * MH_MIB;
    host_run(host, 5);
    assert_int_equal(min_of(fair->cgroup), min_of(exact->cgroup));
    assert_in_range(min_of(rough->cgroup), 288 * MH_MIB, 305 * MH_MIB);
    host_free(host);
}

static void test_rounding_does_not_make_a_small_groups_value_waver(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *job = host_start(host, working(17 * MH_MIB));
    host_run(host, 5);
    assert_int_equal(min_of(job->cgroup), 18 * MH_MIB);
    cool(job, HOST_SPOTS * 15 / 16);
    host_run(host, 120);
    assert_int_equal(min_of(job->cgroup), 18 * MH_MIB);
    cool(job, HOST_SPOTS / 2);
    host_run(host, 120);
    assert_int_equal(min_of(job->cgroup), 19 * MH_MIB / 2);
    host_free(host);
}

static void test_rounding_leaves_the_smallest_working_sets_covered(void **state)
{
    (void)state;
    for (uint64_t bytes = MH_MIB; bytes < 20 * MH_MIB; bytes += MH_MIB) {
        struct host *host = host_new(2, 2, 2 * MH_GIB);
        struct job *job = host_start(host, working(bytes));
        cool(job, HOST_SPOTS * 15 / 16);
        host_run(host, 120);
        assert_in_range(min_of(job->cgroup), bytes * 15 / 16, bytes * 5 / 4);
        host_free(host);
    }
}

static void test_a_pause_holds_all_but_safety(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job wish = working(400 * MH_MIB);
    wish.cold_pct = 50;
    wish.settings.place = MH_PLACE_ON;
    wish.settings.reclaim = MH_RECLAIM_ON;
    struct job *job = host_start(host, wish);
    host_run(host, 1);
    uint64_t bytes = min_of(job->cgroup);
    job->group->is_paused = true;
    cool(job, HOST_SPOTS / 8);
    host_run(host, 100);
    assert_true(bytes > 150 * MH_MIB);
    assert_int_equal(min_of(job->cgroup), bytes);

    job->cgroup->limit_bytes = 150 * MH_MIB;
    host_run(host, 1);
    assert_true(min_of(job->cgroup) < 150 * MH_MIB);

    job->group->is_paused = false;
    host_run(host, 60);
    assert_true(job->moved_bytes && job->reclaimed_bytes > 100 * MH_MIB);
    host_free(host);
}

static void test_it_stays_below_a_limit(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *job = host_start(host, working(200 * MH_MIB));
    host_run(host, 3);
    job->cgroup->limit_bytes = 210 * MH_MIB;
    host_run(host, 1);
    assert_in_range(min_of(job->cgroup), 170 * MH_MIB, 200 * MH_MIB);
    assert_null(mh_hold_text(job->group, MH_DUTY_PROTECT));
    host_free(host);
}

static void test_children_together_stay_below_their_parents_limit(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *a = host_start(host, working(480 * MH_MIB));
    struct job *b = host_start(host, working(480 * MH_MIB));
    for (size_t i = 0; i < host->model.cgroups.count; i++)
        host->model.cgroups.items[i].limit_bytes = MH_GIB;
    host_run(host, 3);
    assert_in_range(min_of(a->cgroup) + min_of(b->cgroup), 850 * MH_MIB, 950 * MH_MIB);
    host_free(host);
}

static void test_a_siblings_unused_claim_is_not_raised_into_the_parent(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 32 * MH_GIB);
    struct job *sibling = host_start(host, (struct job){ .bytes = MH_GIB });
    set_min(sibling->cgroup, 48 * MH_GIB);
    set_min(&host->model.cgroups.items[0], 3 * MH_GIB / 2);
    host_start(host, working(200 * MH_MIB));
    host_run(host, 3);
    assert_in_range(min_of(&host->model.cgroups.items[0]), 3 * MH_GIB / 2 + 200 * MH_MIB, 2 * MH_GIB);
    host_free(host);
}

static void test_a_claim_counts_only_as_far_as_its_ancestors_back_it(void **state)
{
    (void)state;
    for (uint64_t backing_bytes = 0; backing_bytes <= 300 * MH_MIB; backing_bytes += 300 * MH_MIB) {
        struct host *host = host_new(2, 2, 2 * MH_GIB);
        struct mh_cgroup *parent = &host->model.cgroups.items[0];
        set_min(parent, backing_bytes);
        for (int i = 0; i < 2; i++) {
            struct job *greedy = host_start(host, (struct job){ .bytes = 3 * MH_GIB / 2 });
            greedy->cgroup->leads_to_group = false;
            set_min(greedy->cgroup, UINT64_MAX);
        }
        struct job *job = host_start(host, working(200 * MH_MIB));
        host_run(host, 3);
        assert_in_range(min_of(job->cgroup), 200 * MH_MIB, 250 * MH_MIB);
        assert_int_equal(min_of(parent), backing_bytes + min_of(job->cgroup));
        assert_contains(mh_hold_text(job->group, MH_DUTY_PROTECT), "do not back");
        assert_int_equal(job->cgroup->pledge.own_bytes, 0);
        host_free(host);
    }
}

static void test_a_shortage_is_shared_fairly(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    host->model.settings.protect_limit_pct = 25;
    struct job *small = host_start(host, working(100 * MH_MIB));
    struct job *large = host_start(host, working(MH_GIB));
    struct job *larger = host_start(host, working(2 * MH_GIB));
    host_run(host, 3);
    assert_true(min_of(small->cgroup) >= 100 * MH_MIB);
    assert_in_range(min_of(large->cgroup), 440 * MH_MIB, 470 * MH_MIB);
    assert_in_range(min_of(larger->cgroup), 440 * MH_MIB, 470 * MH_MIB);
    assert_contains(mh_hold_text(large->group, MH_DUTY_PROTECT), "protect_limit");
    host_free(host);
}

static void test_it_is_soft_where_memory_is_short_and_stays_pledged(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job = host_start(host, working(512 * MH_MIB));
    struct mh_cgroup *parent = &host->model.cgroups.items[0];
    host_run(host, 3);
    uint64_t bytes = min_of(job->cgroup);
    assert_true(bytes >= 512 * MH_MIB && low_of(job->cgroup) == bytes);
    bool *flags[] = { &host->model.is_tight, &parent->is_tight };
    for (size_t i = 0; i < MH_COUNT(flags); i++) {
        *flags[i] = true;
        host_run(host, 1);
        assert_int_equal(min_of(job->cgroup) + min_of(parent), 0);
        assert_true(low_of(job->cgroup) == bytes && low_of(parent) == bytes);
        assert_true(parent->pledge.bytes == bytes && job->cgroup->pledge.own_bytes == bytes);
        assert_contains(mh_hold_text(job->group, MH_DUTY_PROTECT), i ? "memory.max" : "the host");
        *flags[i] = false;
        host_run(host, 1);
        assert_int_equal(min_of(job->cgroup), bytes);
    }
    host->model.is_tight = host->model.wastes_swap = true;
    host_run(host, 1);
    assert_int_equal(min_of(parent) + low_of(parent) + low_of(job->cgroup), 0);
    assert_true(parent->pledge.bytes == bytes);
    assert_contains(mh_hold_text(job->group, MH_DUTY_PROTECT), "compresses");
    host_free(host);
}

static void test_one_that_gives_way_leaves_the_others_theirs_and_no_surplus(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *first = host_start(host, working(256 * MH_MIB));
    struct job *second = host_start(host, working(128 * MH_MIB));
    host_run(host, 3);
    uint64_t bytes = min_of(second->cgroup);
    first->cgroup->gives_way = true;
    host_run(host, 1);
    assert_true(!min_of(first->cgroup) && low_of(first->cgroup) >= 256 * MH_MIB);
    assert_true(bytes >= 128 * MH_MIB && min_of(second->cgroup) == bytes);
    assert_int_equal(min_of(&host->model.cgroups.items[0]), bytes);
    assert_contains(mh_hold_text(first->group, MH_DUTY_PROTECT), "too short for every group");
    host_free(host);
}

static void test_a_new_group_gets_soft_protection_from_what_the_others_leave(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    host->model.settings.protect_limit_pct = 50;
    struct job *old = host_start(host, working(1400 * MH_MIB));
    host_run(host, 3);
    uint64_t bytes = min_of(old->cgroup);
    struct job *job = host_start(host, working(MH_GIB));
    cool(job, HOST_SPOTS / 4);
    job->group->is_measured = false;
    host_run(host, 1);
    assert_int_equal(min_of(job->cgroup), 0);
    assert_in_range(low_of(job->cgroup), 450 * MH_MIB, 2 * MH_GIB - bytes);
    assert_int_equal(min_of(old->cgroup), bytes);

    job->group->is_measured = job->group->is_glimpsed = true;
    host_run(host, 1);
    assert_int_equal(min_of(job->cgroup), 0);
    assert_true(low_of(job->cgroup) >= 450 * MH_MIB);

    job->group->is_glimpsed = false;
    host_run(host, 1);
    assert_in_range(min_of(job->cgroup), 256 * MH_MIB, 320 * MH_MIB);
    assert_int_equal(low_of(job->cgroup), min_of(job->cgroup));
    host_free(host);
}

static void test_an_earlier_daemons_value_stands_until_the_group_is_measured(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *job = host_start(host, working(MH_GIB));
    job->cgroup->protection[MH_MEMORY_MIN].current_bytes = 300 * MH_MIB;
    job->group->is_measured = false;
    host_run(host, 20);
    assert_int_equal(min_of(job->cgroup), 300 * MH_MIB);
    job->group->is_measured = true;
    host_run(host, 1);
    assert_true(min_of(job->cgroup) > MH_GIB);
    host_free(host);
}

static void test_an_estimate_a_dry_run_and_a_contested_value_get_no_hard_protection(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job wish = working(200 * MH_MIB);
    wish.settings.cold_source = MH_SOURCE_PRESSURE;
    struct job *estimated = host_start(host, wish);
    struct job *dry = host_start(host, working(200 * MH_MIB));
    dry->group->settings.dry_run = true;
    host_run(host, 3);
    assert_int_equal(min_of(estimated->cgroup) + min_of(dry->cgroup) + min_of(&host->model.cgroups.items[0]),
                     0);
    assert_true(estimated->cgroup->protection[MH_MEMORY_LOW].current_bytes >= 200 * MH_MIB);

    struct job *contested = host_start(host, working(200 * MH_MIB));
    contested->cgroup->protection[MH_MEMORY_MIN].is_contested = true;
    host_run(host, 3);
    assert_int_equal(min_of(contested->cgroup), 0);
    assert_contains(mh_hold_text(contested->group, MH_DUTY_PROTECT), "another manager");
    host_free(host);
}

static struct job *start_pod(struct host *host, enum mh_qos qos, uint64_t request_bytes)
{
    struct job *job = host_start(host, working(200 * MH_MIB));
    job->cgroup->pod = (struct mh_pod_terms){ qos, request_bytes };
    return job;
}

static void test_a_pod_gets_no_more_than_its_request(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *modest = start_pod(host, MH_QOS_BURSTABLE, 100 * MH_MIB);
    struct job *lavish = start_pod(host, MH_QOS_BURSTABLE, MH_GIB);
    struct job *unknown = start_pod(host, MH_QOS_BURSTABLE, MH_UNKNOWN_REQUEST);
    struct job *least = start_pod(host, MH_QOS_BEST_EFFORT, MH_UNKNOWN_REQUEST);
    host_run(host, 3);
    assert_in_range(min_of(modest->cgroup), 95 * MH_MIB, 100 * MH_MIB);
    assert_in_range(min_of(lavish->cgroup), 200 * MH_MIB, 250 * MH_MIB);
    assert_int_equal(low_of(unknown->cgroup) + low_of(least->cgroup), 0);
    assert_contains(mh_hold_text(unknown->group, MH_DUTY_PROTECT), "--kubernetes-node");
    modest->cgroup->pod.request_bytes = 50 * MH_MIB;
    host_run(host, 1);
    assert_in_range(low_of(modest->cgroup), 45 * MH_MIB, 50 * MH_MIB);
    host_free(host);
}

static void test_no_pod_is_better_protected_than_one_of_a_higher_class(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 2 * MH_GIB);
    struct job *lower = start_pod(host, MH_QOS_BURSTABLE, MH_GIB);
    struct job *higher = start_pod(host, MH_QOS_GUARANTEED, MH_GIB);
    host_run(host, 3);
    assert_true(min_of(lower->cgroup) >= 200 * MH_MIB);
    higher->group->settings.protect = MH_PROTECT_LOW;
    host_run(host, 1);
    assert_true(!min_of(lower->cgroup) && low_of(lower->cgroup) >= 200 * MH_MIB);
    higher->group->settings.protect = MH_PROTECT_OFF;
    host_run(host, 1);
    assert_int_equal(low_of(lower->cgroup), 0);
    assert_contains(mh_hold_text(lower->group, MH_DUTY_PROTECT), "Guaranteed");

    higher->group->settings.protect = MH_PROTECT_ON;
    host->model.settings.protect_limit_pct = 7;
    host_run(host, 3);
    assert_true(min_of(higher->cgroup) >= 200 * MH_MIB);
    assert_in_range(min_of(lower->cgroup), 1, 100 * MH_MIB);
    host_free(host);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parent_covers_its_children_and_the_administrators_claims),
        cmocka_unit_test(test_it_rises_at_once_and_falls_slowly_and_only_in_peace),
        cmocka_unit_test(test_it_does_not_cover_what_reclaim_has_taken),
        cmocka_unit_test(test_a_rough_estimate_gets_a_wider_margin),
        cmocka_unit_test(test_rounding_does_not_make_a_small_groups_value_waver),
        cmocka_unit_test(test_rounding_leaves_the_smallest_working_sets_covered),
        cmocka_unit_test(test_a_pause_holds_all_but_safety),
        cmocka_unit_test(test_it_stays_below_a_limit),
        cmocka_unit_test(test_children_together_stay_below_their_parents_limit),
        cmocka_unit_test(test_a_siblings_unused_claim_is_not_raised_into_the_parent),
        cmocka_unit_test(test_a_shortage_is_shared_fairly),
        cmocka_unit_test(test_a_claim_counts_only_as_far_as_its_ancestors_back_it),
        cmocka_unit_test(test_it_is_soft_where_memory_is_short_and_stays_pledged),
        cmocka_unit_test(test_one_that_gives_way_leaves_the_others_theirs_and_no_surplus),
        cmocka_unit_test(test_a_new_group_gets_soft_protection_from_what_the_others_leave),
        cmocka_unit_test(test_an_earlier_daemons_value_stands_until_the_group_is_measured),
        cmocka_unit_test(test_an_estimate_a_dry_run_and_a_contested_value_get_no_hard_protection),
        cmocka_unit_test(test_a_pod_gets_no_more_than_its_request),
        cmocka_unit_test(test_no_pod_is_better_protected_than_one_of_a_higher_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
