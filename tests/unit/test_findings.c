#include "memherd/cli/findings.h"
#include "testing.h"
#include "tree.h"

#include <errno.h>

static struct mh_host_facts healthy(void)
{
    return (struct mh_host_facts){
        .features = { .has_numa_maps = true,
                      .has_idle_tracking = true,
                      .has_psi = true,
                      .has_process_madvise = true,
                      .has_perf_events = true },
        .memory = { .swap_total_bytes = MH_GIB, .swap_free_bytes = MH_GIB },
        .node_count = 2,
        .has_cgroup2 = true,
        .has_memory_controller = true,
        .has_recursive_protection = true,
        .is_host_namespace = true,
        .can_reclaim = true,
        .daemon_runs = true,
    };
}

/* `check` is the only one that does not pass, or NULL. */
static void assert_finds(const struct mh_host_facts *facts, const char *check, enum mh_verdict verdict,
                         const char *fix)
{
    MH_AUTO(mh_findings_clear) struct mh_findings findings = { 0 };
    mh_findings_judge(facts, &findings);
    int count = 0;
    MH_EACH(finding, findings.list) {
        if (finding->verdict == MH_VERDICT_OK)
            continue;
        assert_string_equal(finding->check, check ? check : "none");
        assert_int_equal(finding->verdict, verdict);
        assert_non_null(finding->consequence);
        assert_contains(finding->fix, fix);
        count++;
    }
    assert_int_equal(count, check != NULL);
}

#define ASSERT_CHANGE_FINDS(change, ...)        \
    do {                                        \
        struct mh_host_facts facts = healthy(); \
        change;                                 \
        assert_finds(&facts, __VA_ARGS__);      \
    } while (0)

static void test_each_lack_has_its_fix(void **state)
{
    (void)state;
    ASSERT_CHANGE_FINDS(facts.aim_error = -EACCES, NULL, MH_VERDICT_OK, "");
    ASSERT_CHANGE_FINDS(facts.has_cgroup2 = false, "cgroup2", MH_VERDICT_FAILURE,
                        "unified_cgroup_hierarchy=1");
    ASSERT_CHANGE_FINDS(facts.aim_error = -EOPNOTSUPP, "reclaim_files", MH_VERDICT_NOTE, "6.11");
    ASSERT_CHANGE_FINDS(facts.features.lru_gen_error = -ENODEV, "lru_gen", MH_VERDICT_NOTE, "echo y >");
    ASSERT_CHANGE_FINDS(facts.is_host_namespace = false, "lru_gen", MH_VERDICT_NOTE, "on the host");
    ASSERT_CHANGE_FINDS(facts.features.has_psi = false, "psi", MH_VERDICT_WARNING, "psi=1");
    ASSERT_CHANGE_FINDS(facts.memory.swap_free_bytes = MH_MIB, "swap", MH_VERDICT_WARNING, "swapon");
    ASSERT_CHANGE_FINDS(facts.features.numad_pid = 7, "numad", MH_VERDICT_WARNING, "disable --now numad");
    ASSERT_CHANGE_FINDS(facts.features.balances = true, "kernel_balancing", MH_VERDICT_NOTE, "= disable");
    ASSERT_CHANGE_FINDS(facts.daemon_died = true, "daemon", MH_VERDICT_WARNING, "memherd restore");
}

static void test_one_node_has_no_rivals_across_nodes(void **state)
{
    (void)state;
    struct mh_host_facts facts = healthy();
    facts.node_count = 1;
    facts.features.balances = facts.features.merges_across_nodes = true;
    assert_finds(&facts, "numa", MH_VERDICT_NOTE, "interleaving");
}

static void test_the_fix_for_void_protection_is_safe_to_paste(void **state)
{
    (void)state;
    struct mh_host_facts facts = healthy();
    MH_PUSH(facts.void_protections,
            (struct mh_void_protection){ "a.slice/b.service", "a.slice", MH_MEMORY_LOW, 2 * MH_GIB, 0 });
    assert_finds(&facts, "protection", MH_VERDICT_WARNING, "systemctl set-property a.slice MemoryLow=2G");
    facts.void_protections.items->ancestor = "x'; $(y)";
    assert_finds(&facts, "protection", MH_VERDICT_WARNING,
                 "echo 2G > /sys/fs/cgroup/'x'\\''; $(y)'/memory.low");
    MH_CLEAR(facts.void_protections);
}

static void test_features_are_read_from_the_kernels_files(void **state)
{
    struct tree *tree = *state;
    struct mh_features features;
    mh_features_read(&tree->root, &features);
    assert_false(features.has_psi || features.balances || features.merges_across_nodes || features.numad_pid);
    assert_int_equal(features.lru_gen_error, -ENOENT);

    tree_write(tree, "proc/sys/kernel/numa_balancing", "2\n");
    tree_write(tree, "sys/kernel/mm/ksm/run", "1\n");
    tree_write(tree, "sys/kernel/mm/ksm/merge_across_nodes", "1\n");
    tree_write(tree, "sys/module/damon_reclaim/parameters/enabled", "Y\n");
    tree_write(tree, "proc/77/task/77/stat",
               "77 (numad) S 1 77 77 0 -1 4194560 0 0 0 0 0 0 0 0 20 0 2 0 50 9 9 9 0 0 0 0 0 0 0 "
               "0 0 0 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
    mh_features_read(&tree->root, &features);
    assert_false(features.balances);
    assert_true(features.merges_across_nodes && features.damon_reclaims);
    assert_int_equal(features.numad_pid, 77);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_lack_has_its_fix),
        cmocka_unit_test(test_one_node_has_no_rivals_across_nodes),
        cmocka_unit_test(test_the_fix_for_void_protection_is_safe_to_paste),
        TREE_TEST(test_features_are_read_from_the_kernels_files),
    };
    return cmocka_run_group_tests_name("findings", tests, NULL, NULL);
}
