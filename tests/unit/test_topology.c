#include "machine.h"
#include "memherd/base/json.h"
#include "memherd/kernel/topology.h"
#include "program.h"
#include "testing.h"

#include <fcntl.h>
#include <json.h>

#define CAPTURED "../shared/data/topologies"

static struct mh_topology read_tree(struct tree *tree)
{
    struct mh_topology topology = { 0 };
    char *error = NULL;
    if (mh_topology_read(&tree->root, &topology, &error) < 0)
        fail_msg("%s", error);
    return topology;
}

static void assert_refused(struct tree *tree, const char *message)
{
    struct mh_topology topology = { 0 };
    MH_AUTO(mh_freep) char *error = NULL;
    assert_true(mh_topology_read(&tree->root, &topology, &error) < 0);
    assert_contains(error, message);
    assert_null(topology.nodes);
}

/* `row` is the rest of a line of expected.tsv, in which - is no CPUs, or a figure that is not settled. */
static void assert_node(struct json_object *node, char *row)
{
    assert_string_equal(json_object_get_string(mh_json_get(node, "id")), strsep(&row, "\t"));
    const char *cpus = strsep(&row, "\t");
    assert_string_equal(mh_json_get_text(node, "cpus"), strcmp(cpus, "-") == 0 ? "" : cpus);
    const char *memory = strsep(&row, "\t");
    if (strcmp(memory, "-") == 0)
        assert_null(mh_json_get(node, "memory_bytes"));
    else
        assert_string_equal(json_object_get_string(mh_json_get(node, "memory_bytes")), memory);
    if (strcmp(row, "-") != 0)
        assert_formats(mh_format("[%s]", row),
                       json_object_to_json_string_ext(mh_json_get(node, "distances"), 0));
}

static void test_agrees_with_every_captured_machine(void **state)
{
    struct tree *tree = *state;
    MH_AUTO(mh_freep) char *folder = realpath(CAPTURED, NULL);
    MH_AUTO(mh_freep) char *table = NULL;
    if (!folder || mh_read_text(AT_FDCWD, CAPTURED "/expected.tsv", &table) < 0) {
        print_message("There are no captured machines in " CAPTURED ".\n");
        skip();
        return;
    }
    MH_AUTO(mh_json_freep) struct json_object *json = NULL;
    const char *machine = "";
    size_t rows = 0;
    char *rest = table;
    strsep(&rest, "\n");
    for (char *row; (row = strsep(&rest, "\n")) && *row;) {
        const char *name = strsep(&row, "\t");
        if (strcmp(name, machine) != 0) {
            assert_int_equal(rows, mh_json_length(mh_json_get(json, "nodes")));
            MH_AUTO(mh_freep) char *sysroot = mh_format("%s/%s", folder, name);
            mh_json_freep(&json);
            json = mh_json_parse(RUN(tree, "topology", "--sysroot", sysroot, "--json").out);
            machine = name;
            rows = 0;
        }
        struct json_object *node = mh_json_at(mh_json_get(json, "nodes"), rows++);
        assert_non_null(node);
        assert_node(node, row);
    }
    assert_true(rows > 0);
    assert_int_equal(rows, mh_json_length(mh_json_get(json, "nodes")));
}

static void test_distance_columns_follow_online_nodes(void **state)
{
    struct tree *tree = *state;
    machine_write(tree, 4);
    tree_write(tree, NODE_FOLDER "/online", "1,3\n");
    tree_write(tree, NODE_FOLDER "/node1/distance", "10 41\n");
    MH_AUTO(mh_topology_clear) struct mh_topology topology = read_tree(tree);
    assert_int_equal(topology.count, 2);
    assert_int_equal(topology.nodes[1].id, 3);
    assert_int_equal(topology.nodes[0].distances[1], 41);
    /* Node 3 still has a row of four, by id. */
    assert_int_equal(topology.nodes[1].distances[0], 32);
    assert_int_equal(topology.nodes[1].distances[1], 10);
    assert_int_equal(topology.nodes[1].memory_bytes, 16 * MH_GIB);
}

static void test_offline_cpus_are_left_out(void **state)
{
    struct tree *tree = *state;
    machine_write(tree, 2);
    tree_write(tree, "sys/devices/system/cpu/online", "0-4,7\n");
    MH_AUTO(mh_topology_clear) struct mh_topology topology = read_tree(tree);
    assert_formats(mh_idset_format(&topology.nodes[1].cpus), "4,7");
    assert_false(topology.cpus_overlap);
}

static void test_old_trees_have_only_masks(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, NODE_FOLDER "/node10/cpumap", "1,00000000,80000003\n");
    tree_write(tree, NODE_FOLDER "/node2/cpumap", "0,00000000,00000002\n");
    MH_AUTO(mh_topology_clear) struct mh_topology topology = read_tree(tree);
    assert_int_equal(topology.nodes[0].id, 2);
    assert_formats(mh_idset_format(&topology.nodes[1].cpus), "0-1,31,64");
    assert_formats(mh_idset_format(&topology.cpus), "0-1,31,64");
    assert_true(topology.cpus_overlap);
    assert_true(topology.memory_is_unknown);
}

static void test_machine_without_numa_is_one_node(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, "sys/devices/system/cpu/online", "0-1279\n");
    tree_write(tree, "proc/meminfo", "MemTotal: 1024 kB\n");
    MH_AUTO(mh_topology_clear) struct mh_topology topology = read_tree(tree);
    assert_int_equal(topology.count, 1);
    assert_int_equal(mh_idset_count(&topology.nodes[0].cpus), 1280);
    assert_int_equal(topology.nodes[0].memory_bytes, MH_MIB);
    assert_int_equal(topology.nodes[0].distances[0], 10);
}

static void test_errors_name_the_file(void **state)
{
    struct tree *tree = *state;
    static const char *const cases[][3] = {
        { NODE_FOLDER "/online", "0-1024", "node/online: a number is out of range" },
        { NODE_FOLDER "/online", "0-2", "node2/cpumap: No such file" },
        { NODE_FOLDER "/node1/cpulist", "8192", "node1/cpulist: a number is out of range" },
        { NODE_FOLDER "/node1/cpulist", "7-4", "node1/cpulist: not in the form" },
        { NODE_FOLDER "/node0/distance", "10 far", "node0/distance: not in the form" },
        { NODE_FOLDER "/node0/meminfo", "", "node0/meminfo: no MemTotal" },
    };
    assert_refused(tree, "sys/devices/system/cpu: No such file");
    for (size_t i = 0; i < MH_COUNT(cases); i++) {
        machine_write(tree, 2);
        tree_write(tree, cases[i][0], "%s\n", cases[i][1]);
        assert_refused(tree, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(test_agrees_with_every_captured_machine),
        TREE_TEST(test_distance_columns_follow_online_nodes),
        TREE_TEST(test_offline_cpus_are_left_out),
        TREE_TEST(test_old_trees_have_only_masks),
        TREE_TEST(test_machine_without_numa_is_one_node),
        TREE_TEST(test_errors_name_the_file),
    };
    return cmocka_run_group_tests_name("topology", tests, NULL, NULL);
}
