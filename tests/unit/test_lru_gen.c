/* MGLRU's files, and the figures that are drawn from them. */
#include "../../src/heat/generations.h"
#include "../../src/heat/tracker.h"
#include "host.h"
#include "memherd/base/buffer.h"
#include "memherd/kernel/lru_gen.h"
#include "memherd/kernel/pagemap.h"
#include "testing.h"
#include "tree.h"

#include <errno.h>

#define SWITCH "sys/kernel/mm/lru_gen/enabled"
#define GENERATIONS "sys/kernel/debug/lru_gen"

static void test_each_lack_has_its_own_error(void **state)
{
    struct tree *tree = *state;
    assert_int_equal(mh_lru_gen_check(&tree->root), -ENOENT);
    tree_write(tree, SWITCH, "0x0006\n");
    assert_false(mh_lru_gen_is_on(&tree->root));
    assert_int_equal(mh_lru_gen_check(&tree->root), -ENODEV);
    tree_write(tree, SWITCH, "0x0001\n");
    assert_true(mh_lru_gen_is_on(&tree->root));
    assert_int_equal(mh_lru_gen_check(&tree->root), -EOPNOTSUPP);
    tree_write(tree, SWITCH, "0x0007\n");
    assert_int_equal(mh_lru_gen_check(&tree->root), -ENOMEDIUM);
    tree_write(tree, GENERATIONS, "%s", "");
    assert_int_equal(mh_lru_gen_check(&tree->root), 0);
}

struct visits {
    int count;
    const char *paths[8];
    struct mh_generations generations[8];
};

static void note(const char *path, const struct mh_generations *generations, void *context)
{
    struct visits *visits = context;
    assert_true(visits->count < 8);
    visits->paths[visits->count] = path;
    visits->generations[visits->count++] = *generations;
}

struct search {
    struct mh_lru_gen_cursor cursor;
    unsigned wanted_id;
    uint64_t found_at;
    unsigned first_id;
    unsigned count;
};

static void search_for(const char *path, const struct mh_generations *generations, void *context)
{
    struct search *search = context;
    assert_int_equal(generations->newest_seq, generations->memcg_id);
    assert_int_equal(*path, 'g');
    search->first_id = search->count++ ? search->first_id : generations->memcg_id;
    assert_int_equal(generations->memcg_id, search->first_id + search->count - 1);
    if (generations->memcg_id == search->wanted_id) {
        search->found_at = search->cursor.offset;
        search->cursor.is_done = true;
    }
}

static void test_a_long_table_is_read_only_around_a_cgroup(void **state)
{
    struct tree *tree = *state;
    struct mh_buffer buffer;
    FILE *out = mh_buffer_start(&buffer);
    for (unsigned id = 1; id <= 3000; id++)
        fprintf(out, "memcg %5u /gmemcg 7 /forged\n node     0\n %10u 1 2 3\n", id, id);
    MH_AUTO(mh_freep) char *text = mh_buffer_finish(&buffer);
    tree_write(tree, GENERATIONS, "%s", text);

    struct search all = { 0 };
    assert_int_equal(mh_lru_gen_read(&tree->root, &all.cursor, search_for, &all), 0);
    assert_int_equal(all.count, 3000);
    struct search first = { .wanted_id = 2000 };
    assert_int_equal(mh_lru_gen_read(&tree->root, &first.cursor, search_for, &first), 0);
    assert_in_range(first.count, 2000, 2200);
    for (uint64_t early = 1; early < 64; early++) {
        struct search again = { .wanted_id = 2000, .cursor.offset = first.found_at - early };
        assert_int_equal(mh_lru_gen_read(&tree->root, &again.cursor, search_for, &again), 0);
        assert_true(again.cursor.is_done && again.count < 400);
    }
}

static void test_generations_are_read_newest_first(void **state)
{
    (void)state;
    char text[] = "memcg     1 /\n"
                  " node     0\n"
                  "          0      90000          1           2 \n"
                  "          1      90000          3           4 \n"
                  "memcg     0 /removed\n"
                  " node     0\n"
                  "          0      90000          1           2 \n"
                  "memcg 65535 /a b/ node 7 memcg 3 x\n"
                  " node     0\n"
                  "          4      30000         40          41 \n"
                  "          5      20000         50          51 \n"
                  "          6      11000         60          61 \n"
                  "          7       1000         70          71 \n"
                  " node   252\n"
                  "          8        500          0           9 \n"
                  "          9        100 4294967296           0 ";
    struct visits visits = { 0 };
    mh_lru_gen_parse(text, note, &visits);
    assert_int_equal(visits.count, 3);
    assert_string_equal(visits.paths[0], "");
    assert_string_equal(visits.paths[1], "a b/ node 7 memcg 3 x");

    const struct mh_generations *full = &visits.generations[1];
    assert_int_equal(full->memcg_id, 65535);
    assert_int_equal(full->newest_seq, 7);
    assert_int_equal(full->by_age[MH_OLDEST].anon_bytes, 40 * mh_page_bytes());
    assert_int_equal(full->by_age[1].file_bytes, 61 * mh_page_bytes());
    assert_int_equal(mh_generation_unused_usec(full, 1), 0);
    assert_int_equal(mh_generation_unused_usec(full, MH_OLDEST), 19 * MH_SEC);

    const struct mh_generations *drained = &visits.generations[2];
    assert_int_equal(drained->node_id, 252);
    assert_int_equal(drained->by_age[0].anon_bytes, (UINT64_C(1) << 32) * mh_page_bytes());
    assert_int_equal(mh_generation_bytes(&drained->by_age[MH_OLDEST]), 0);
    assert_false(mh_generation_is_cold(drained, MH_OLDEST, MH_SEC));
}

static void assert_command(struct tree *tree, const char *expected)
{
    char *text = NULL;
    assert_int_equal(mh_read_text(tree->root.fd, GENERATIONS, &text), 0);
    assert_formats(text, expected);
    tree_write(tree, GENERATIONS, "%s", "");
}

static void test_eviction_always_has_a_limit_and_only_the_oldest_generation(void **state)
{
    struct tree *tree = *state;
    const struct mh_generations generations = { .memcg_id = 12, .node_id = 8, .newest_seq = 40 };
    tree_write(tree, GENERATIONS, "%s", "");
    assert_int_equal(mh_lru_gen_age(&tree->root, &generations), 0);
    assert_command(tree, "+ 12 8 40 1 1");
    assert_int_equal(mh_lru_gen_evict(&tree->root, &generations, 100 * mh_page_bytes(), MH_ANY_MEMORY), 0);
    assert_command(tree, "- 12 8 37 200 100");
    assert_int_equal(mh_lru_gen_evict(&tree->root, &generations, 0, MH_FILE_MEMORY), 0);
    assert_command(tree, "- 12 8 37 0 1");
}

static void test_memory_on_a_node_that_the_walks_miss_is_working_set(void **state)
{
    (void)state;
    struct host *host = host_new(2, 2, MH_GIB);
    struct job *job =
        host_start(host, (struct job){ .bytes = MH_GIB, .settings.cold_source = MH_SOURCE_LRU_GEN });
    struct mh_group *group = job->group;
    group->tracker = mh_tracker_new(2);
    group->walk_count = 9;
    group->watched_usec = 40 * MH_SEC;
    for (int node = 0; node < 2; node++)
        job->cgroup->generations[node] = (struct mh_generations){
            .memcg_id = 1,
            .node_id = node,
            .by_age = { { 0 }, { 5 * MH_SEC, 100 }, { 10 * MH_SEC }, { 15 * MH_SEC, node ? 1000 : 500 } },
        };
    mh_generations_count(&host->model, group);
    assert_int_equal(group->working_bytes, 200);
    host->model.misses_later_nodes = true;
    assert_false(mh_generations_choose_lead(&host->model, group));
    mh_generations_count(&host->model, group);
    assert_int_equal(group->working_bytes, 100 + 1100);
    assert_int_equal(group->tracker->counted[1].cold_bytes, 0);
    job->cgroup->generations[1].by_age[MH_OLDEST].anon_bytes = 2000;
    assert_true(mh_generations_choose_lead(&host->model, group));
    mh_generations_count(&host->model, group);
    assert_int_equal(group->working_bytes, 600 + 100);
    mh_tracker_free(MH_TAKE(group->tracker));
    host_free(host);
}

static void test_count_leaves_out_unmapped_cache_and_holds_under_the_kernels_walks(void **state)
{
    (void)state;
    struct host *host = host_new(1, 2, MH_GIB);
    struct job *job =
        host_start(host, (struct job){ .bytes = MH_GIB, .settings.cold_source = MH_SOURCE_LRU_GEN });
    struct mh_group *group = job->group;
    group->tracker = mh_tracker_new(1);
    group->walk_count = 9;
    group->watched_usec = 40 * MH_SEC;
    group->counters = (struct mh_memory_counters){ .file_bytes = 530, .mapped_file_bytes = 80 };
    struct mh_generations *generations = job->cgroup->generations;
    *generations = (struct mh_generations){
        .memcg_id = 1,
        .by_age = { { 0, 1, 0 },
                    { 5 * MH_SEC, 100, 30 },
                    { 10 * MH_SEC, 10, 0 },
                    { 15 * MH_SEC, 1000, 500 } },
    };
    mh_generations_count(&host->model, group);
    assert_int_equal(group->tracker->counted->hot_bytes, 141);
    assert_int_equal(group->tracker->counted->cold_bytes, 1050);
    assert_int_equal(group->working_bytes, 141);
    assert_int_equal(group->age_bytes[0], 131);
    assert_int_equal(group->age_bytes[1], 1060);
    host->model.misses_old_files = true;
    mh_generations_count(&host->model, group);
    host->model.misses_old_files = false;
    assert_int_equal(group->working_bytes, 141 + 50);
    group->working_bytes = 141;

    *generations = (struct mh_generations){
        .memcg_id = 1,
        .by_age = { { 0, 0, 0 }, { MH_MSEC, 5, 0 }, { 2 * MH_MSEC, 5, 0 }, { 3 * MH_MSEC, 1101, 530 } },
    };
    mh_generations_count(&host->model, group);
    assert_int_equal(group->tracker->counted->cold_bytes + group->tracker->counted->unused_anon_bytes, 0);
    assert_int_equal(group->working_bytes, 141);

    /* A first figure, with and without the kernel's walks between memherd's two. */
    group->walk_count = 2;
    group->aged_at_usec = host->model.now_usec;
    mh_generations_count(&host->model, group);
    assert_int_equal(group->working_bytes, 5 + 5 + 1101 + 80);
    *generations = (struct mh_generations){
        .memcg_id = 1,
        .by_age = { { 0, 0, 0 }, { 40 * MH_SEC, 100, 0 }, { 41 * MH_SEC, 1000, 0 }, { 42 * MH_SEC, 11, 0 } },
    };
    mh_generations_count(&host->model, group);
    assert_int_equal(group->working_bytes, 100);
    mh_tracker_free(group->tracker);
    host_free(host);
}

static void add_memcg_id(const char *path, const struct mh_generations *generations, void *sum)
{
    (void)path;
    *(unsigned *)sum += generations->memcg_id;
}

static void test_ids_out_of_range_are_skipped(void **state)
{
    (void)state;
    char text[] = "memcg 4294967297 /a\n node 0\nmemcg 5 /b\n node 4294967296\n node -1\n node 1023\n";
    unsigned sum = 0;
    mh_lru_gen_parse(text, add_memcg_id, &sum);
    assert_int_equal(sum, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(test_a_long_table_is_read_only_around_a_cgroup),
        TREE_TEST(test_each_lack_has_its_own_error),
        cmocka_unit_test(test_generations_are_read_newest_first),
        TREE_TEST(test_eviction_always_has_a_limit_and_only_the_oldest_generation),
        cmocka_unit_test(test_memory_on_a_node_that_the_walks_miss_is_working_set),
        cmocka_unit_test(test_count_leaves_out_unmapped_cache_and_holds_under_the_kernels_walks),
        cmocka_unit_test(test_ids_out_of_range_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
