#include "host.h"
#include "memherd/policy/policy.h"
#include "memherd/report/holds.h"
#include "testing.h"

static struct job placed(int threads, uint64_t bytes, int start)
{
    return (struct job){ .threads = threads, .bytes = bytes, .start = start, .settings.place = MH_PLACE_ON };
}

static int home_of(const struct job *job)
{
    assert_int_equal(mh_idset_count(job->set->placement.home), 1);
    return mh_idset_next(job->set->placement.home, 0);
}

static void test_interleaved_jobs_part_and_then_rest(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *a = host_start(host, placed(4, MH_GIB, 0));
    struct job *b = host_start(host, placed(4, MH_GIB, 0));
    host_run(host, 300);
    assert_int_not_equal(home_of(a), home_of(b));
    assert_true(job_locality(a) == 1 && job_locality(b) == 1);
    assert_int_equal(a->moved_bytes + b->moved_bytes, MH_GIB);
    assert_int_equal(a->affinity_changes + b->affinity_changes, 2);
    host_free(host);
}

static struct host *host_at_the_defaults(void)
{
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    host->model.settings.interval_usec = 5 * MH_SEC;
    host_record(host);
    return host;
}

/* Returns how many cycles that took. */
static int run_for(struct host *host, uint64_t seconds)
{
    int cycles = 0;
    for (uint64_t end_usec = host->model.now_usec + seconds * MH_SEC; host->model.now_usec < end_usec;
         cycles++)
        host_run(host, 1);
    return cycles;
}

static void test_a_new_job_is_placed_at_short_intervals_which_then_end(void **state)
{
    (void)state;
    struct host *host = host_at_the_defaults();
    struct job *job = host_start(host, placed(2, 256 * MH_MIB, 0));
    run_for(host, 10);
    assert_true(job_locality(job) == 1);
    run_for(host, 5);
    assert_int_equal(run_for(host, 600), 120);
    host_free(host);
}

static void test_the_first_reading_is_hurried_too(void **state)
{
    (void)state;
    for (int was_read = 0; was_read < 2; was_read++) {
        struct host *host = host_new(2, 4, 8 * MH_GIB);
        host->model.settings.interval_usec = 5 * MH_SEC;
        struct mh_group *group = host_start(host, placed(2, 256 * MH_MIB, 0))->group;
        size_t set_count = group->sets.count;
        group->sets.count = 0;
        group->is_stale = true;
        group->was_read = was_read;
        MH_AUTO(mh_plan_clear) struct mh_plan plan = { 0 };
        mh_policy_decide(&host->model, &plan);
        assert_int_equal(host->model.is_hurried, !was_read);
        group->sets.count = set_count;
        host_free(host);
    }
}

static void test_a_job_that_cannot_be_placed_is_seldom_hurried(void **state)
{
    (void)state;
    struct host *host = host_at_the_defaults();
    struct job wish = placed(2, MH_GIB, HOST_NODE(0));
    wish.pin = "4-7";
    host->foreign_bytes[1] = 8 * MH_GIB;
    host_start(host, wish);
    run_for(host, 1200);
    assert_in_range(run_for(host, 3600), 721, 720 * 3 / 2);
    host_free(host);
}

static void test_a_hurry_shortens_no_memory_of_a_peak(void **state)
{
    (void)state;
    double peak_cpus[2];
    for (int is_hurried = 0; is_hurried < 2; is_hurried++) {
        struct host *host = host_at_the_defaults();
        struct job *job = host_start(host, placed(8, MH_GIB, 0));
        run_for(host, 120);
        host_set_busy(job, 1);
        if (is_hurried)
            host_start(host, placed(1, 4 * MH_GIB, 0));
        assert_int_equal(run_for(host, 30) > 10, is_hurried);
        peak_cpus[is_hurried] = job->set->placement.peak_cpus;
        host_free(host);
    }
    assert_true(peak_cpus[1] >= 0.9 * peak_cpus[0]);
}

static void test_memory_that_all_threads_use_is_spread_over_the_home(void **state)
{
    (void)state;
    struct host *host = host_new(4, 2, 8 * MH_GIB);
    host_record(host);
    struct job *job = host_start(host, placed(8, 4 * MH_GIB, HOST_NODE(2)));
    host_run(host, 200);
    int counts[4] = { 0 };
    MH_EACH(spot, job->set->spots)
        counts[spot->node]++;
    for (int node = 0; node < 4; node++)
        assert_in_range(counts[node], HOST_SPOTS * 3 / 16, HOST_SPOTS * 5 / 16);
    assert_true(job->moved_bytes <= 3 * MH_GIB * 1.1);
    host->must_rest = true;
    host_run(host, 600);
    host_free(host);
}

static void test_a_job_that_hardly_runs_is_left_until_it_does(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 8 * MH_GIB);
    struct job *job = host_start(host, placed(1, MH_GIB, 0));
    job->process->threads.items->demand_cpus = 0.0005;
    host_run(host, 60);
    assert_int_equal(job->moved_bytes + job->affinity_changes, 0);
    host_set_busy(job, 1);
    host_run(host, 60);
    assert_true(job_locality(job) == 1);
    host_free(host);
}

static void test_load_that_can_make_way_widens_no_job(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 8 * MH_GIB);
    struct job *a = host_start(host, placed(2, MH_GIB, 0));
    host->foreign_cpus[0] = host->foreign_cpus[1] = 1;
    host_run(host, MH_MATURE_INTERVALS + 4);
    home_of(a);

    /* Nor do two jobs that are wide keep each other so. */
    host->foreign_cpus[0] = host->foreign_cpus[1] = 0;
    struct job *b = host_start(host, placed(4, MH_GIB, 0));
    host_set_busy(a, 4);
    host_run(host, 30);
    host_set_busy(a, 2);
    host_set_busy(b, 2);
    host_run(host, 200);
    assert_int_not_equal(home_of(a), home_of(b));
    host_free(host);
}

static void test_young_process_is_not_chased(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *job = host_start(host, placed(1, MH_GIB, 0));
    host_run(host, MH_MATURE_INTERVALS);
    assert_int_equal(job->moved_bytes + job->affinity_changes, 0);
    host_free(host);
}

static void test_well_placed_job_is_left_alone_and_keeps_its_node(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *spread = host_start(host, placed(3, 4 * MH_GIB, 0));
    struct job *good = host_start(host, placed(1, MH_GIB, HOST_NODE(0)));
    host_run(host, 100);
    assert_int_equal(good->moved_bytes + good->affinity_changes, 0);
    assert_true(job_locality(spread) == 1 && job_locality(good) == 1);
    host_free(host);
}

static void test_cold_pages_stay(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(2, 4 * MH_GIB, 0);
    wish.cold_pct = 75;
    struct job *job = host_start(host, wish);
    host_run(host, 50);
    assert_true(job_locality(job) == 1);
    assert_in_range(job->moved_bytes, 1, job->group->total.hot_bytes / 2);
    host_free(host);
}

static void test_unmanaged_load_is_avoided(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    host->foreign_cpus[0] = 4;
    struct job *job = host_start(host, placed(3, MH_GIB, HOST_NODE(0)));
    host_run(host, 30);
    assert_int_equal(home_of(job), 1);
    assert_true(job_locality(job) == 1);
    host_free(host);
}

static void test_a_dry_run_is_load_where_it_really_is(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *dry = host_start(host, placed(4, 128 * MH_MIB, HOST_NODE(0)));
    dry->group->settings.dry_run = true;
    MH_EACH(spot, dry->set->spots)
        spot->node = 1;
    host_run(host, 10);
    struct job *real = host_start(host, placed(4, MH_GIB, 0));
    host_run(host, 30);
    assert_int_equal(dry->moved_bytes + dry->affinity_changes, 0);
    assert_int_equal(home_of(real), 1);
    host_free(host);
}

static void test_brief_burst_moves_nothing(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *job = host_start(host, placed(3, 2 * MH_GIB, 0));
    host_run(host, 30);
    uint64_t moved_bytes = job->moved_bytes;
    for (int burst = 0; burst < 10; burst++) {
        host->foreign_cpus[home_of(job)] = 4;
        host_run(host, 2);
        host->foreign_cpus[0] = host->foreign_cpus[1] = 0;
        host_run(host, 10);
    }
    assert_int_equal(job->moved_bytes, moved_bytes);
    assert_int_equal(job->affinity_changes, 1);
    host_free(host);
}

static void test_threads_that_work_in_bursts_are_not_gathered_beyond_the_cpus(void **state)
{
    (void)state;
    for (int steady = 0; steady <= 2; steady++) {
        struct host *host = host_new(2, 4, 8 * MH_GIB);
        struct job *job = host_start(host, placed(8, MH_GIB, 0));
        host_set_busy(job, MH_MAX(steady, 1));
        for (int cycle = 0; cycle < 300; cycle++) {
            host_run(host, 1);
            int posted = 0;
            MH_EACH(thread, job->process->threads)
                posted += thread->post != NULL;
            assert_in_range(posted, 0, 4);
            host_set_busy(job, cycle < 30 ? MH_MAX(steady, 1) : steady);
            /* Each burst takes a third of a reading, so the mean demand fits a node. */
            for (int i = steady; i < 8 && cycle >= 30 && cycle % 6 == 5; i++)
                job->process->threads.items[i].demand_cpus = 0.3;
        }
        host_set_busy(job, MH_MAX(steady, 1));
        host_run(host, 30);
        assert_non_null(job->process->threads.items->post);
        host_free(host);
    }
}

static void test_more_jobs_than_nodes_are_spread_evenly_and_again_when_some_end(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 8 * MH_GIB);
    for (int i = 0; i < 5; i++)
        host_start(host, placed(2, MH_GIB, HOST_NODE(0)));
    host_run(host, 60);
    int counts[2] = { 0 };
    for (int i = 0; i < 5; i++) {
        assert_true(job_locality(&host->jobs[i]) == 1);
        counts[home_of(&host->jobs[i])]++;
    }
    assert_in_range(counts[0], 2, 3);

    struct job *left[2];
    int left_count = 0;
    for (struct job *job = host->jobs; job < host->jobs + 5; job++) {
        if (home_of(job) == 0 && left_count < 2)
            left[left_count++] = job;
        else
            host_set_busy(job, 0);
    }
    host_run(host, 60);
    assert_true(left_count == 2 && home_of(left[0]) != home_of(left[1]));
    host_free(host);
}

static void test_affinity_widens_at_once_and_narrows_slowly(void **state)
{
    (void)state;
    struct host *host = host_new(4, 4, 8 * MH_GIB);
    struct job *job = host_start(host, placed(4, MH_GIB, 0));
    host_run(host, 20);
    int home = home_of(job);
    host_set_busy(job, 5);
    host_run(host, 1);
    assert_int_equal(job_cpu_count(job), 8);
    assert_true(mh_idset_has(job->set->placement.home, home) &&
                mh_idset_has(job->set->placement.home, home ^ 1));
    host_set_busy(job, 2);
    host_run(host, 2);
    assert_int_equal(job_cpu_count(job), 8);
    host_run(host, 120);
    assert_int_equal(job_cpu_count(job), 4);
    host_free(host);
}

static void test_job_bigger_than_a_node_gets_two(void **state)
{
    (void)state;
    struct host *host = host_new(4, 4, 2 * MH_GIB);
    struct job *job = host_start(host, placed(2, 3 * MH_GIB, 0));
    host_run(host, 40);
    int first = mh_idset_next(job->set->placement.home, 0);
    assert_int_equal(mh_idset_count(job->set->placement.home), 2);
    assert_true(mh_idset_has(job->set->placement.home, first ^ 1));
    assert_int_equal(job->group->nodes[first].hot_bytes + job->group->nodes[first ^ 1].hot_bytes, 3 * MH_GIB);
    host_free(host);
}

static void test_slices_follow_their_threads_and_threads_follow_a_swap(void **state)
{
    (void)state;
    for (int threads = 5; threads <= 16; threads++) {
        struct host *host = host_new(2, 4, 8 * MH_GIB);
        struct job wish = placed(threads, MH_GIB, 0);
        wish.has_slices = true;
        struct job *job = host_start(host, wish);
        host_run(host, 20);
        assert_true(job_locality(job) > 0.98);
        assert_int_equal(job_cpu_count(job), 8);

        uint64_t moved_bytes = job->moved_bytes;
        job->slice_shift = 1;
        host_run(host, 8);
        assert_true(job_locality(job) > 0.98);
        assert_int_equal(job->moved_bytes, moved_bytes);
        host_free(host);
    }
}

static void test_split_ends_at_the_first_check_that_it_fails(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(8, MH_GIB, 0);
    wish.has_slices = true;
    struct job *job = host_start(host, wish);
    host_run(host, 20);
    assert_int_equal(job->set->placement.split.members.count, 8);
    job->has_slices = false;
    for (int traces = job->traces; job->traces == traces;)
        host_run(host, 1);
    host_run(host, 1);
    MH_EACH(thread, job->process->threads)
        assert_null(thread->post);
    host_free(host);
}

static void test_memory_that_all_use_stays_and_tracing_backs_off(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *job = host_start(host, placed(8, MH_GIB, 0));
    host_run(host, 600);
    assert_int_equal(job->moved_bytes + job->affinity_changes, 0);
    assert_in_range(job->traces, 1, 12);
    host_free(host);
}

static void test_no_trace_of_a_guest_or_past_max_stall(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *guest = host_start(host, placed(16, MH_GIB, 0));
    struct job *large = host_start(host, placed(1, MH_GIB, 0));
    guest->set->is_vm = true;
    large->set->trace_stall_usec = MH_SEC;
    host_set_busy(large, 0);
    host_run(host, 30);
    host_set_busy(guest, 0);
    host_set_busy(large, 8);
    host_run(host, 30);
    assert_int_equal(guest->traces + large->traces, 0);
    assert_contains(mh_hold_text(large->group, MH_DUTY_PLACE), "max_stall");
    host_free(host);
}

static void test_pages_follow_a_pin(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(2, MH_GIB, HOST_NODE(0));
    wish.pin = "4-5";
    host->model.kernel_balancing = true;
    struct job *job = host_start(host, wish);
    host_run(host, 20);
    assert_int_equal(job->group->nodes[1].hot_bytes, MH_GIB);
    assert_int_equal(job->affinity_changes, 0);
    host_free(host);
}

static void test_a_pinned_idle_helper_keeps_its_pin_and_stops_nothing(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *job = host_start(host, placed(2, MH_GIB, 0));
    struct mh_thread *helper = MH_LAST(job->process->threads);
    helper->mask = &host->model.nodes[1].cpus;
    helper->is_pinned = true;
    for (int turn = 0; turn < 10; turn++) {
        host_set_busy(job, turn % 2 * 2);
        host_run(host, 10);
    }
    assert_true(job_locality(job) == 1);
    assert_int_equal(job->affinity_changes, 1);
    host_free(host);
}

static void test_pages_go_to_threads_that_cannot_be_brought_home(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(2, MH_GIB, HOST_NODE(1));
    wish.is_unruly = true;
    struct job *job = host_start(host, wish);
    /* Most of its memory is where it does not run. */
    for (int i = 0; i < HOST_SPOTS * 3 / 4; i++)
        job->set->spots.items[i].node = 0;
    host_run(host, 10);
    assert_int_equal(home_of(job), 0);
    assert_int_equal(job->moved_bytes, 0);
    host_run(host, 200);
    assert_true(job_locality(job) == 1);
    assert_int_equal(job->moved_bytes, MH_GIB * 3 / 4);
    host_free(host);
}

static void test_a_light_job_gets_time_to_pay_for_its_nudges(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(2, MH_GIB, HOST_NODE(1));
    wish.is_unruly = true;
    struct job *job = host_start(host, wish);
    MH_EACH(thread, job->process->threads)
        thread->demand_cpus *= 0.01;
    for (int i = 0; i < HOST_SPOTS * 3 / 4; i++)
        job->set->spots.items[i].node = 0;
    host_run(host, 20);
    assert_non_null(job->process->threads.items[0].post);
    host_run(host, 200);
    assert_true(job_locality(job) == 1);
    host_free(host);
}

static void test_threads_that_stay_half_at_home_are_soon_left_alone(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(2, MH_GIB, 0);
    wish.is_unruly = true;
    struct job *job = host_start(host, wish);
    struct mh_thread *threads = job->process->threads.items;
    threads[0].node = 0;
    threads[1].node = 1;
    int posted_cycles = 0;
    for (int cycle = 0; cycle < 1000; cycle++) {
        host_run(host, 1);
        posted_cycles += threads[0].post || threads[1].post;
    }
    assert_in_range(posted_cycles, 1, 200);
    host_free(host);
}

static void test_warm_up_costs_steady_threads_their_posts_only_briefly(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 8 * MH_GIB);
    struct job *job = host_start(host, placed(4, MH_GIB, 0));
    host_run(host, 1);
    for (int i = 0; i < job->threads; i++)
        job->process->threads.items[i].demand_cpus = 0.15;
    host_run(host, 24);
    for (int i = 0; i < job->threads; i++)
        assert_non_null(job->process->threads.items[i].post);
    host_free(host);
}

/* Wherever their memory starts, each job gets a CPU of its own out of the three. */
static void test_inherited_mask_across_nodes_is_room_to_choose_in(void **state)
{
    (void)state;
    for (int starts = 0; starts < 27; starts++) {
        struct host *host = host_new(2, 2, 8 * MH_GIB);
        for (int rest = starts; host->job_count < 3; rest /= 3) {
            struct job wish = placed(1, MH_GIB, rest % 3);
            wish.pin = "1-3";
            host_start(host, wish);
        }
        host_run(host, 100);
        int count = 0;
        for (const struct job *job = host->jobs; job < host->jobs + 3; job++) {
            assert_int_equal(job->set->placement.role, MH_ROLE_STEER);
            assert_true(job_locality(job) == 1);
            assert_in_range(job->moved_bytes, job->start ? 0 : MH_GIB / 2, job->start ? MH_GIB : MH_GIB / 2);
            count += home_of(job);
        }
        assert_int_equal(count, 2);
        host_free(host);
    }
}

static void test_bursts_are_not_traced(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, 8 * MH_GIB);
    struct job *job = host_start(host, placed(1, MH_GIB, 0));
    for (int lull = 2; lull < 40; lull++) {
        host_run(host, lull);
        host_set_busy(job, 4);
        host_run(host, 2);
        host_set_busy(job, 1);
    }
    assert_int_equal(job->traces, 0);
    host_set_busy(job, 4);
    host_run(host, 6);
    assert_int_not_equal(job->traces, 0);
    host_free(host);
}

static void test_pages_stop_chasing_threads_that_never_stay(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(1, 256 * MH_MIB, 0);
    wish.settings.place = MH_PLACE_PAGES;
    struct job *job = host_start(host, wish);
    for (int turn = 0; turn < 40; turn++) {
        host->foreign_cpus[turn % 2] = 4;
        host->foreign_cpus[1 - turn % 2] = 0;
        host_run(host, 15);
    }
    assert_in_range(job->moved_bytes, job->bytes / 2, 4 * job->bytes);
    host_free(host);
}

static void test_pages_only_yields_to_kernel_balancing(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job wish = placed(2, MH_GIB, 0);
    wish.settings.place = MH_PLACE_PAGES;
    host->model.kernel_balancing = true;
    struct job *job = host_start(host, wish);
    host_run(host, 30);
    assert_int_equal(job->moved_bytes, 0);
    assert_contains(mh_hold_text(job->group, MH_DUTY_PLACE), "kernel balancing");
    host->model.kernel_balancing = false;
    host_run(host, 30);
    assert_true(job_locality(job) == 1);
    host_free(host);
}

static void test_memory_that_cannot_move_anchors_its_job(void **state)
{
    (void)state;
    struct host *host = host_new(2, 4, 8 * MH_GIB);
    struct job *job = host_start(host, placed(2, 256 * MH_MIB, HOST_NODE(0)));
    job->set->anchored_bytes[1] = 4 * MH_GIB;
    host_run(host, 20);
    assert_int_equal(home_of(job), 1);
    host_free(host);
}

static void test_cold_memory_makes_room_for_hot(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *idle =
        host_start(host, (struct job){ .bytes = 992 * MH_MIB,
                                       .cold_pct = 100,
                                       .start = HOST_NODE(0),
                                       .settings = { .reclaim = MH_RECLAIM_ON, .reclaim_above_pct = 100 } });
    struct job *a = host_start(host, placed(2, 256 * MH_MIB, HOST_NODE(1)));
    struct job *b = host_start(host, placed(2, 256 * MH_MIB, HOST_NODE(1)));
    host_run(host, 40);
    assert_int_not_equal(home_of(a), home_of(b));
    assert_true(job_locality(a) == 1 && job_locality(b) == 1);
    assert_in_range(idle->reclaimed_bytes, 250 * MH_MIB, 300 * MH_MIB);
    host_free(host);
}

static struct job random_job(struct host *host, int cpus_a_node)
{
    int node_count = host->model.topology.count;
    struct job job =
        placed(1 + (int)host_random(host, cpus_a_node + 2), (1 + host_random(host, 8)) * 128 * MH_MIB,
               (int)host_random(host, node_count + 1));
    job.cold_pct = (int)host_random(host, 80);
    job.has_slices = host_random(host, 2);
    job.has_policy = host_random(host, 10) == 0;
    job.pin = host_random(host, 8) == 0 ? "0-1" : NULL;
    job.settings.place = host_random(host, 8) ? MH_PLACE_ON : MH_PLACE_PAGES;
    job.settings.reclaim = (enum mh_reclaim_mode)host_random(host, 3);
    job.settings.protect = (enum mh_protect_mode)host_random(host, 3);
    job.settings.keep_bytes = host_random(host, 2) * host_random(host, job.bytes);
    job.settings.dry_run = host_random(host, 12) == 0;
    return job;
}

/* The host checks each plan against pins, floors, rates and limits. */
static void test_any_steady_load_settles_and_starves_no_wide_job(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        int node_count = 2 << seed % 3;
        int cpus_a_node = 2 + (int)(seed / 3 % 4);
        struct host *host = host_new(node_count, cpus_a_node, 16 * MH_GIB);
        host->seed = seed << 32;
        for (uint64_t count = 1 + host_random(host, node_count + 4); count; count--) {
            host_start(host, random_job(host, cpus_a_node));
            host_run(host, (int)host_random(host, 3) * 4);
        }
        host_run(host, 200);

        double idle_cpus = 0;
        for (int node = 0; node < node_count; node++)
            idle_cpus += host->model.nodes[node].idle_cpus;
        for (struct job *job = host->jobs; job < host->jobs + host->job_count; job++) {
            if (!job->pin && job->threads > cpus_a_node && job_cpu_count(job) <= cpus_a_node &&
                idle_cpus >= 1)
                fail_msg("seed %d: a wide job is confined while CPUs idle", (int)seed);
            job->moved_bytes = job->affinity_changes = 0;
        }
        host_run(host, 150);
        for (struct job *job = host->jobs; job < host->jobs + host->job_count; job++)
            if (job->moved_bytes || job->affinity_changes)
                fail_msg("seed %d: job %d has not settled", (int)seed, (int)(job - host->jobs));
        host_free(host);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_interleaved_jobs_part_and_then_rest),
        cmocka_unit_test(test_a_new_job_is_placed_at_short_intervals_which_then_end),
        cmocka_unit_test(test_the_first_reading_is_hurried_too),
        cmocka_unit_test(test_a_job_that_cannot_be_placed_is_seldom_hurried),
        cmocka_unit_test(test_a_hurry_shortens_no_memory_of_a_peak),
        cmocka_unit_test(test_memory_that_all_threads_use_is_spread_over_the_home),
        cmocka_unit_test(test_a_job_that_hardly_runs_is_left_until_it_does),
        cmocka_unit_test(test_load_that_can_make_way_widens_no_job),
        cmocka_unit_test(test_young_process_is_not_chased),
        cmocka_unit_test(test_well_placed_job_is_left_alone_and_keeps_its_node),
        cmocka_unit_test(test_cold_pages_stay),
        cmocka_unit_test(test_unmanaged_load_is_avoided),
        cmocka_unit_test(test_a_dry_run_is_load_where_it_really_is),
        cmocka_unit_test(test_brief_burst_moves_nothing),
        cmocka_unit_test(test_a_light_job_gets_time_to_pay_for_its_nudges),
        cmocka_unit_test(test_threads_that_stay_half_at_home_are_soon_left_alone),
        cmocka_unit_test(test_warm_up_costs_steady_threads_their_posts_only_briefly),
        cmocka_unit_test(test_threads_that_work_in_bursts_are_not_gathered_beyond_the_cpus),
        cmocka_unit_test(test_more_jobs_than_nodes_are_spread_evenly_and_again_when_some_end),
        cmocka_unit_test(test_affinity_widens_at_once_and_narrows_slowly),
        cmocka_unit_test(test_job_bigger_than_a_node_gets_two),
        cmocka_unit_test(test_slices_follow_their_threads_and_threads_follow_a_swap),
        cmocka_unit_test(test_split_ends_at_the_first_check_that_it_fails),
        cmocka_unit_test(test_memory_that_all_use_stays_and_tracing_backs_off),
        cmocka_unit_test(test_no_trace_of_a_guest_or_past_max_stall),
        cmocka_unit_test(test_pages_follow_a_pin),
        cmocka_unit_test(test_a_pinned_idle_helper_keeps_its_pin_and_stops_nothing),
        cmocka_unit_test(test_pages_go_to_threads_that_cannot_be_brought_home),
        cmocka_unit_test(test_inherited_mask_across_nodes_is_room_to_choose_in),
        cmocka_unit_test(test_bursts_are_not_traced),
        cmocka_unit_test(test_pages_stop_chasing_threads_that_never_stay),
        cmocka_unit_test(test_pages_only_yields_to_kernel_balancing),
        cmocka_unit_test(test_memory_that_cannot_move_anchors_its_job),
        cmocka_unit_test(test_cold_memory_makes_room_for_hot),
        cmocka_unit_test(test_any_steady_load_settles_and_starves_no_wide_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
