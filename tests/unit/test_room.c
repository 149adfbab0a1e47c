#include "memherd/act/shortage.h"
#include "testing.h"
#include "tree.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static struct mh_scope scope_with(uint64_t free_bytes, uint64_t cache_bytes, uint64_t hard_bytes)
{
    return (struct mh_scope){ .growth_bytes = 10 * MH_GIB,
                              .hard_bytes = hard_bytes,
                              .room = { .free_bytes = free_bytes, .cache_bytes = cache_bytes } };
}

static void test_protected_cache_is_no_headroom(void **state)
{
    (void)state;
    struct mh_scope scope = scope_with(MH_GIB, 6 * MH_GIB, 4 * MH_GIB);
    assert_int_equal(mh_scope_headroom(&scope), 3 * MH_GIB);
    scope.uncached_bytes = 3 * MH_GIB;
    assert_int_equal(mh_scope_headroom(&scope), 6 * MH_GIB);
    scope = scope_with(MH_GIB, MH_GIB, 4 * MH_GIB);
    assert_int_equal(mh_scope_headroom(&scope), MH_GIB);
}

static void test_the_guard_wakes_before_the_fastest_growth_has_used_the_headroom(void **state)
{
    (void)state;
    for (uint64_t bytes = MH_MIB; bytes < 4096 * MH_GIB; bytes += bytes / 8) {
        struct mh_scope scope = scope_with(bytes, 0, MH_GIB);
        uint64_t usec = mh_scope_sleep_usec(&scope);
        uint64_t lasts_usec = mh_scale(MH_SEC, mh_share(bytes, scope.growth_bytes));
        if (bytes < mh_scope_need(&scope))
            assert_int_equal(usec, 0);
        else
            assert_in_range(usec, MH_MAX(MH_MSEC, mh_excess(lasts_usec, 12 * MH_MSEC)),
                            lasts_usec - 8 * MH_MSEC);
    }
}

static void test_memory_that_is_freed_or_swapped_is_not_counted_twice(void **state)
{
    (void)state;
    struct mh_scope scope = scope_with(0, 0, 0);
    scope.swappable_bytes = 4 * MH_GIB;
    mh_scope_follow(&scope, &(struct mh_room){ .free_bytes = MH_GIB });
    assert_int_equal(scope.swappable_bytes, 3 * MH_GIB);
    mh_scope_follow(&scope, &(struct mh_room){ .swapped_bytes = MH_GIB });
    assert_int_equal(scope.swappable_bytes, 2 * MH_GIB);
}

static void test_a_small_swap_counts_against_protection_only_if_that_keeps_cache(void **state)
{
    (void)state;
    struct mh_scope scope = scope_with(0, 4 * MH_MIB, MH_GIB);
    scope.swappable_bytes = 4 * MH_GIB;
    scope.swap_left_bytes = 30 * MH_MIB;
    assert_int_equal(mh_scope_headroom(&scope), 8 * MH_GIB);
    scope.room.reserved_cache_bytes = 100 * MH_MIB;
    assert_int_equal(mh_scope_headroom(&scope), 60 * MH_MIB);
    mh_scope_follow(&scope, &(struct mh_room){ .cache_bytes = 100 * MH_MIB, .swapped_bytes = 10 * MH_MIB });
    assert_int_equal(mh_scope_headroom(&scope), 40 * MH_MIB);
    scope.uncached_bytes = MH_GIB;
    assert_true(mh_scope_headroom(&scope) > 7 * MH_GIB);
}

static void test_swapping_what_hardly_compresses_is_soon_distrusted(void **state)
{
    (void)state;
    for (uint64_t pct = 5; pct <= 100; pct += 10) {
        struct mh_swap_trust trust = { 0 };
        for (uint64_t step = 1; step <= 8; step++) {
            uint64_t bytes = step * 4 * MH_MIB;
            mh_swap_trust_follow(&trust, &(struct mh_swap_effort){ bytes, bytes, bytes * pct / 100 }, step);
        }
        assert_int_equal(mh_swap_trust_is_lost(&trust), pct > 60);
    }
}

static void test_tries_to_swap_are_vain_until_one_has_success(void **state)
{
    (void)state;
    struct mh_swap_trust trust = { 0 };
    const struct {
        uint64_t at_msec, tried_megabytes, freed_megabytes, vain_megabytes;
    } steps[] = {
        { 1000, 9000, 0, 0 }, /* long ago */
        { 1100, 9100, 0, 100 }, { 1200, 9300, 100, 0 },   { 1300, 9500, 101, 200 }, { 1400, 9600, 101, 300 },
        { 1600, 9700, 190, 0 }, { 1700, 9999, 190, 299 }, { 9000, 9999, 190, 0 }, /* after a pause */
    };
    for (size_t i = 0; i < MH_COUNT(steps); i++) {
        struct mh_swap_effort effort = { steps[i].tried_megabytes * MH_MIB,
                                         steps[i].freed_megabytes * MH_MIB };
        mh_swap_trust_follow(&trust, &effort, steps[i].at_msec * MH_MSEC);
        assert_int_equal(trust.vain_bytes, steps[i].vain_megabytes * MH_MIB);
    }
}

static void test_an_estimate_charges_a_node_with_every_fall_and_credits_it_with_no_rise(void **state)
{
    (void)state;
    struct mh_scope scope = scope_with(8 * MH_GIB, 0, 0);
    scope.least_free_bytes = 8 * MH_GIB;
    scope.unused_bytes = 20 * MH_GIB;
    assert_in_range(mh_scope_estimate(&scope, 30 * MH_GIB), 750 * MH_MSEC, 792 * MH_MSEC);
    assert_in_range(mh_scope_estimate(&scope, 27 * MH_GIB), 450 * MH_MSEC, 492 * MH_MSEC);
    assert_int_equal(mh_scope_estimate(&scope, 25 * MH_GIB), 0);
}

static void test_a_cgroups_lists_are_read_by_node(void **state)
{
    struct tree *tree = *state;
    tree_write(
        tree, "memory.numa_stat",
        "anon N1=9 N10=9\ninactive_anon N1=1 N10=2\nactive_anon N1=10 N10=20\n"
        "inactive_file N1=100 N10=200\nactive_file N1=1000 N10=2000\nworkingset_activate_file N1=7 N10=7\n");
    struct mh_evictable memory;
    assert_int_equal(mh_room_read_evictable(tree->root.fd, 10, &memory), 0);
    assert_true(memory.anon_bytes == 22 && memory.cache_bytes == 2200);
    assert_int_equal(mh_room_read_evictable(tree->root.fd, 1, &memory), 0);
    assert_true(memory.anon_bytes == 11 && memory.cache_bytes == 1100);
}

static void test_only_zram_that_is_swapped_to_counts_as_the_pool(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, "proc/vmstat", "nr_zspages 999\n");
    tree_write(tree, "proc/swaps",
               "Filename\tType\n/dev/zram0   partition\n/var/zram.img file\n/dev/zram12 partition\n");
    tree_write(tree, "sys/block/zram0/mm_stat", "    9000     90      100        0      900\n");
    tree_write(tree, "sys/block/zram1/mm_stat", "9000 9000 9000 0 9000\n");
    tree_write(tree, "sys/block/zram12/mm_stat", "800 10 20 0 80\n");
    struct mh_swap_effort effort;
    assert_int_equal(mh_room_read_effort(&tree->root, &effort), 0);
    assert_int_equal(effort.pool_bytes, 120);
}

static void put(struct tree *tree, const char *cgroup, const char *file, uint64_t megabytes)
{
    MH_AUTO(mh_freep) char *path = mh_format("cgroups/%s/%s", cgroup, file);
    bool is_stat = !strcmp(file, "memory.stat");
    tree_write(tree, path, "%s%" PRIu64 "\n", is_stat ? "anon 0\ninactive_anon " : "", megabytes * MH_MIB);
}

static void put_cgroup(struct tree *tree, const char *cgroup, uint64_t anon_megabytes)
{
    put(tree, cgroup, "memory.current", anon_megabytes);
    put(tree, cgroup, "memory.stat", anon_megabytes);
    put(tree, cgroup, "memory.min", 0);
}

static uint64_t pledged_if_named(uint64_t id, const void *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == id ? 500 * MH_MIB : 0;
}

static uint64_t swappable_megabytes(struct tree *tree)
{
    MH_AUTO(mh_close_fd) int fd = openat(tree->root.fd, "cgroups", O_RDONLY | O_DIRECTORY);
    struct mh_swap_search search = { -1, UINT64_MAX, pledged_if_named, tree_path(tree, "cgroups/held"),
                                     false };
    return MH_MIN(mh_room_find_swappable(fd, &search), mh_room_read_swap(&tree->root, fd)) / MH_MIB;
}

static void test_only_memory_that_may_go_to_swap_is_swappable(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, "proc/meminfo", "SwapFree: 1024000 kB\n");
    tree_write(tree, "proc/sys/vm/swappiness", "60\n");
    put_cgroup(tree, "held", 500);
    put_cgroup(tree, "slice", 300);
    put_cgroup(tree, "slice/a", 100);
    put_cgroup(tree, "slice/b", 200);
    tree_mkdir(tree, "cgroups/slice/b/without-controller");
    assert_int_equal(swappable_megabytes(tree), 300);
    put_cgroup(tree, "held", 570);
    assert_int_equal(swappable_megabytes(tree), 370);
    put_cgroup(tree, "held/part", 570);
    put(tree, "held", "memory.current", 900);
    assert_int_equal(swappable_megabytes(tree), 370);
    put_cgroup(tree, "held", 400);
    put(tree, "slice/a", "memory.swap.max", 0);
    assert_int_equal(swappable_megabytes(tree), 200);
    put(tree, "slice/b", "memory.min", 50);
    assert_int_equal(swappable_megabytes(tree), 150);
    put(tree, "slice", "memory.swap.max", 100);
    put(tree, "slice", "memory.swap.current", 20);
    assert_int_equal(swappable_megabytes(tree), 80);
    tree_write(tree, "proc/meminfo", "SwapFree: 10240 kB\n");
    assert_int_equal(swappable_megabytes(tree), 10);
    tree_write(tree, "proc/sys/vm/swappiness", "0\n");
    assert_int_equal(swappable_megabytes(tree), 0);
}

static void test_the_largest_is_found_among_many(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, "proc/meminfo", "SwapFree: 10240000 kB\n");
    tree_write(tree, "proc/sys/vm/swappiness", "60\n");
    put_cgroup(tree, "pods", 5498);
    for (int i = 0; i < 250; i++) {
        MH_AUTO(mh_freep) char *pod = mh_format("pods/%d", i);
        MH_AUTO(mh_freep) char *container = mh_format("%s/app", pod);
        put_cgroup(tree, pod, i == 137 ? 5000 : 2);
        put_cgroup(tree, container, i == 137 ? 5000 : 2);
    }
    assert_in_range(swappable_megabytes(tree), 5000, 5498);
}

/* A letter for each holder that gives way. */
static const char *chosen_for(struct mh_scope *scope, uint64_t megabytes, bool leaves_any)
{
    static char letters[8];
    assert_int_equal(mh_scope_choose(scope, megabytes * MH_MIB), leaves_any);
    char *end = letters;
    MH_EACH(holder, scope->holders)
        if (holder->gives_way)
            *end++ = (char)holder->id;
    *end = 0;
    return letters;
}

static void test_those_give_way_who_lose_the_least_for_it(void **state)
{
    (void)state;
    struct mh_holder holders[] = {
        { .id = 'a', .most_bytes = 9000 * MH_MIB, .worth_bytes = 9000 * MH_MIB },
        { .id = 'b', .most_bytes = 100 * MH_MIB, .worth_bytes = 50 * MH_MIB },
        { .id = 'c', .most_bytes = 100 * MH_MIB, .worth_bytes = 100 * MH_MIB },
        { .id = 'd', .most_bytes = 10 * MH_MIB },
    };
    struct mh_scope scope = { .holders = { .items = holders, .count = MH_COUNT(holders) } };
    assert_string_equal(chosen_for(&scope, 100, true), "c");
    assert_string_equal(chosen_for(&scope, 140, true), "bc");
    assert_string_equal(chosen_for(&scope, 9000, true), "a");
    assert_string_equal(chosen_for(&scope, 90000, true), "abc");
    assert_string_equal(chosen_for(&scope, 0, true), "");
    scope.holders.count--;
    assert_string_equal(chosen_for(&scope, 90000, false), "abc");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_protected_cache_is_no_headroom),
        cmocka_unit_test(test_the_guard_wakes_before_the_fastest_growth_has_used_the_headroom),
        cmocka_unit_test(test_memory_that_is_freed_or_swapped_is_not_counted_twice),
        cmocka_unit_test(test_a_small_swap_counts_against_protection_only_if_that_keeps_cache),
        cmocka_unit_test(test_swapping_what_hardly_compresses_is_soon_distrusted),
        cmocka_unit_test(test_tries_to_swap_are_vain_until_one_has_success),
        cmocka_unit_test(test_an_estimate_charges_a_node_with_every_fall_and_credits_it_with_no_rise),
        TREE_TEST(test_a_cgroups_lists_are_read_by_node),
        TREE_TEST(test_only_memory_that_may_go_to_swap_is_swappable),
        TREE_TEST(test_only_zram_that_is_swapped_to_counts_as_the_pool),
        TREE_TEST(test_the_largest_is_found_among_many),
        cmocka_unit_test(test_those_give_way_who_lose_the_least_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
