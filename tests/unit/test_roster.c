#include "host.h"
#include "memherd/model/roster.h"
#include "testing.h"

static void dismiss(struct mh_ward *ward)
{
    (void)ward;
}

struct scene {
    struct host *host;
    struct mh_roster roster;
    struct job *jobs[2];
};

/* Two nodes of two CPUs, and on each a job with two busy threads at their posts. */
static int set_up(void **state)
{
    struct scene *scene = *state = MH_NEW(struct scene, 1);
    scene->host = host_new(2, 2, 8 * MH_GIB);
    for (int i = 0; i < 2; i++)
        scene->jobs[i] = host_start(
            scene->host, (struct job){ .threads = 2, .bytes = MH_GIB, .settings.place = MH_PLACE_ON });
    host_run(scene->host, 40);
    for (int i = 0; i < 2; i++)
        scene->jobs[i]->cgroup->path = "job";
    if (mh_idset_has(scene->jobs[0]->set->placement.home, 1)) {
        scene->jobs[0] = &scene->host->jobs[1];
        scene->jobs[1] = &scene->host->jobs[0];
    }
    mh_roster_follow(&scene->roster, &scene->host->model, dismiss);
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    mh_roster_clear(&scene->roster, dismiss);
    host_free(scene->host);
    free(scene);
    return 0;
}

static struct mh_ward *put(struct scene *scene, int job, int thread, int cpu, uint64_t at_usec)
{
    pid_t tid = scene->jobs[job]->process->threads.items[thread].tid;
    struct mh_ward *ward = MH_FIND(scene->roster.wards, &tid, mh_compare_pids);
    assert_non_null(ward);
    mh_roster_sight(&scene->roster, ward, cpu, at_usec);
    return ward;
}

static void put_at_posts(struct scene *scene)
{
    for (int cpu = 0; cpu < 4; cpu++)
        assert_false(mh_ward_is_astray(put(scene, cpu / 2, cpu % 2, cpu, MH_SEC)));
}

static void test_only_busy_threads_are_wards(void **state)
{
    struct scene *scene = *state;
    assert_int_equal(scene->roster.wards.count, 4);
    scene->jobs[0]->group->is_paused = true;
    mh_roster_follow(&scene->roster, &scene->host->model, dismiss);
    assert_null(put(scene, 0, 0, 3, MH_SEC)->post);
    assert_non_null(put(scene, 1, 0, 3, MH_SEC)->post);
}

static void test_strays_change_places(void **state)
{
    struct scene *scene = *state;
    put_at_posts(scene);
    struct mh_ward *ward = put(scene, 0, 1, 2, 2 * MH_SEC);
    struct mh_ward *other = put(scene, 1, 0, 1, 2 * MH_SEC);
    assert_true(mh_ward_is_astray(ward));
    assert_true(ward->due_usec <= 2 * MH_SEC);
    struct mh_berth berth = mh_roster_find_berth(&scene->roster, ward, 2 * MH_SEC);
    assert_int_equal(berth.cpu, 1);
    assert_ptr_equal(berth.partner, other);
}

static void test_no_thread_is_sent_to_wait_while_cpus_idle(void **state)
{
    struct scene *scene = *state;
    host_set_busy(scene->jobs[0], 3);
    host_set_busy(scene->jobs[1], 0);
    struct mh_thread *threads = scene->jobs[0]->process->threads.items;
    threads[2].post = threads[0].post;
    mh_roster_follow(&scene->roster, &scene->host->model, dismiss);
    put_at_posts(scene);
    assert_int_equal(mh_roster_find_berth(&scene->roster, put(scene, 0, 2, 3, MH_SEC), MH_SEC).cpu, -1);
}

static void test_no_thread_is_sent_among_neighbours_that_cannot_make_way(void **state)
{
    struct scene *scene = *state;
    struct mh_node_state *nodes = scene->host->model.nodes;
    for (int other_cpus = 0; other_cpus <= 2; other_cpus += 2) {
        nodes[0].foreign_cpus = 2;
        nodes[1].foreign_cpus = other_cpus;
        mh_roster_follow(&scene->roster, &scene->host->model, dismiss);
        struct mh_berth berth = mh_roster_find_berth(&scene->roster, put(scene, 0, 0, 3, MH_SEC), MH_SEC);
        assert_int_equal(berth.cpu >= 0, other_cpus > 0);
    }
}

static void test_thread_that_will_not_stay_is_tried_ever_more_rarely(void **state)
{
    struct scene *scene = *state;
    uint64_t now_usec = MH_SEC;
    int count = 0;
    for (; now_usec < 61 * MH_SEC; count++) {
        put(scene, 0, 0, 0, now_usec);
        now_usec = put(scene, 0, 0, 2, now_usec + MH_MSEC)->due_usec;
    }
    assert_in_range(count, 12, 25);
    put(scene, 0, 0, 0, now_usec);
    now_usec += 10 * MH_SEC;
    assert_int_equal(put(scene, 0, 0, 2, now_usec)->due_usec, now_usec);
}

static void test_report_goes_by_time_and_not_by_the_last_look(void **state)
{
    struct scene *scene = *state;
    put(scene, 0, 0, 2, MH_SEC);
    put(scene, 0, 0, 0, 4 * MH_SEC);
    mh_roster_report(&scene->roster, &scene->host->model, 5 * MH_SEC);
    const struct mh_thread *thread = scene->jobs[0]->process->threads.items;
    assert_int_equal(thread->node, 1);
    assert_int_equal(thread->node_cycles, 0);
    assert_float_equal(mh_thread_share_on(thread, scene->jobs[0]->set->placement.home), 0.25, 1e-6);
}

/* Returns what was spent in ten minutes on a thread that strays again at once. */
static double nudging_cpus(double demand_cpus, uint64_t cost_usec)
{
    struct mh_ward ward = { .demand_cpus = demand_cpus };
    uint64_t spent_usec = 0;
    for (uint64_t now_usec = MH_SEC; now_usec < 600 * MH_SEC;
         now_usec = MH_MAX(now_usec + cost_usec, ward.due_usec))
        if (mh_ward_pay(&ward, 0, now_usec)) {
            mh_ward_pay(&ward, cost_usec, now_usec);
            spent_usec += cost_usec;
        }
    return mh_share(spent_usec, 600 * MH_SEC);
}

static void test_nudges_cost_a_tenth_of_what_their_thread_uses(void **state)
{
    (void)state;
    for (int thousandths = 10; thousandths <= 1000; thousandths *= 10) {
        double demand_cpus = thousandths / 1000.0;
        assert_float_equal(nudging_cpus(demand_cpus, 10 * MH_MSEC) / demand_cpus, 0.1, 0.005);
    }
    assert_true(nudging_cpus(0, 10 * MH_MSEC) * 600 <= 0.011);
}

/* Returns the share of an hour for which a thread is brought to its post for its bursts, one each second. */
static double share_at_post(uint64_t away_wait_usec, uint64_t post_wait_usec)
{
    struct mh_ward ward = { .demand_cpus = 0.2 };
    uint64_t run_usec = 2 * MH_SEC;
    uint64_t wait_usec = 10 * away_wait_usec;
    int count = 0;
    for (uint64_t now_usec = MH_SEC; now_usec <= 3600 * MH_SEC; now_usec += MH_SEC) {
        mh_ward_note_waiting(&ward, run_usec, wait_usec, now_usec);
        ward.has_been_at_post = mh_ward_pay(&ward, 0, now_usec);
        count += ward.has_been_at_post;
        run_usec += 200 * MH_MSEC;
        wait_usec += ward.has_been_at_post ? post_wait_usec : away_wait_usec;
    }
    return count / 3600.0;
}

static void test_thread_that_waits_at_its_post_is_seldom_brought_there(void **state)
{
    (void)state;
    for (uint64_t away_usec = 0; away_usec <= 100 * MH_MSEC; away_usec += 50 * MH_MSEC) {
        assert_float_equal(share_at_post(away_usec, away_usec + MH_MSEC), 1, 0);
        for (uint64_t extra_usec = 4 * MH_MSEC; extra_usec <= 200 * MH_MSEC; extra_usec *= 2)
            assert_in_range(3600 * share_at_post(away_usec, away_usec + extra_usec), 25, 45);
    }
}

static void test_only_sleepers_that_outnumber_their_post_may_throng(void **state)
{
    struct scene *scene = *state;
    struct mh_ward *wards = scene->roster.wards.items;
    for (int i = 1; i < 3; i++) {
        wards[i].cgroup_id = wards->cgroup_id;
        wards[i].post = wards->post;
    }
    assert_false(mh_roster_may_throng(&scene->roster, wards));
    wards[0].demand_cpus = wards[1].demand_cpus = wards[2].demand_cpus = 0.2;
    assert_true(mh_roster_may_throng(&scene->roster, wards));
    wards[2].demand_cpus = 0.01;
    assert_false(mh_roster_may_throng(&scene->roster, wards));
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(test_only_busy_threads_are_wards),
        SCENE(test_strays_change_places),
        SCENE(test_no_thread_is_sent_to_wait_while_cpus_idle),
        SCENE(test_no_thread_is_sent_among_neighbours_that_cannot_make_way),
        SCENE(test_thread_that_will_not_stay_is_tried_ever_more_rarely),
        SCENE(test_report_goes_by_time_and_not_by_the_last_look),
        SCENE(test_only_sleepers_that_outnumber_their_post_may_throng),
        cmocka_unit_test(test_thread_that_waits_at_its_post_is_seldom_brought_there),
        cmocka_unit_test(test_nudges_cost_a_tenth_of_what_their_thread_uses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
