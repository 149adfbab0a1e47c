#include "memherd/kernel/maps.h"
#include "testing.h"
#include "tree.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define CAPTURED "../shared/data/proc/numa_maps"
#define ONE_MAPPING "40000000-80000000 rw-p 00000000 00:00 0 \n"

/* The list has `count` mappings, or the test fails. */
static struct mh_maps parse(const char *maps_text, const char *numa_maps_text, size_t count)
{
    MH_AUTO(mh_freep) char *first = mh_strdup(maps_text);
    MH_AUTO(mh_freep) char *second = mh_strdup(numa_maps_text);
    struct mh_maps maps = { 0 };
    mh_maps_parse(first, second, &maps);
    assert_int_equal(maps.list.count, count);
    return maps;
}

static void test_every_column_of_maps_is_kept(void **state)
{
    (void)state;
    MH_AUTO(mh_maps_clear)
    struct mh_maps maps =
        parse("00400000-0040a000 r-xp 0001f000 103:1a 5000000000     /opt/a b\\012c (deleted)\n"
              "7f0000000000-7f0000001000 rw-s 100000000 00:1a 12      /dev/shm/[x]\n"
              "7f0000001000-7f0000002000 ---p 00000000 00:00 0 \n"
              "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]\n",
              "", 4);
    const struct mh_mapping *items = maps.list.items;
    assert_int_equal(items[0].start, 0x400000);
    assert_int_equal(items[0].end, 0x40a000);
    assert_int_equal(items[0].offset_bytes, 0x1f000);
    assert_int_equal(items[0].inode, 5000000000);
    assert_string_equal(items[0].name, "/opt/a b\\012c (deleted)");
    assert_true(items[0].is_executable && !items[0].is_shared);
    assert_true(items[1].is_shared && !items[1].is_executable);
    assert_int_equal(items[1].offset_bytes, 4 * MH_GIB);
    assert_int_not_equal(items[0].device, items[1].device);
    assert_int_not_equal(items[1].device, items[2].device);
    assert_string_equal(items[2].name, "");
    assert_int_equal(items[3].start, 0xffffffffff600000);
}

static void test_policy_with_spaces_or_flags_hides_no_pages(void **state)
{
    (void)state;
    static const char *const policies[] = {
        "default",
        "local",
        "prefer:1",
        "prefer (many):0-1",
        "weighted interleave:0-1",
        "bind=static|balancing:0",
        "interleave=relative:0,2-3",
    };
    for (size_t i = 0; i < MH_COUNT(policies); i++) {
        MH_AUTO(mh_freep)
        char *line =
            mh_format("40000000 %s anon=5 dirty=5 mapped=7 N0=3 N252=4 kernelpagesize_kB=64\n", policies[i]);
        MH_AUTO(mh_maps_clear) struct mh_maps maps = parse(ONE_MAPPING, line, 1);
        const struct mh_mapping *mapping = maps.list.items;
        assert_int_equal(mapping->has_policy, i != 0);
        assert_int_equal(mapping->anon_bytes, 5 * (64 * MH_KIB));
        assert_int_equal(mapping->resident_bytes, 7 * (64 * MH_KIB));
        assert_int_equal(mapping->nodes.count, 2);
        assert_int_equal(mapping->nodes.items[1].node_id, 252);
        assert_int_equal(mapping->nodes.items[1].bytes, 4 * (64 * MH_KIB));
    }
}

static void test_hugetlb_is_counted_in_its_own_page_size(void **state)
{
    (void)state;
    MH_AUTO(mh_maps_clear)
    struct mh_maps maps =
        parse(ONE_MAPPING "80000000-c0000000 rw-s 00000000 00:0f 9 /dev/hugepages/b\n",
              "40000000 bind:1 file=/dev/hugepages/a huge dirty=1 N1=1 kernelpagesize_kB=1048576\n"
              "80000000 default file=/dev/hugepages/b huge\n",
              2);
    assert_true(maps.list.items[0].is_hugetlb);
    assert_int_equal(maps.list.items[0].resident_bytes, MH_GIB);
    assert_true(maps.list.items[1].is_hugetlb);
    assert_int_equal(maps.list.items[1].resident_bytes, 0);
}

/* The kernel escapes only newlines, tabs, spaces and equals signs in these names. */
static void test_file_name_cannot_forge_a_count(void **state)
{
    (void)state;
    static const char *const names[] = {
        "huge",      "a\\040huge\\040N1\\0759",   "anon:9",
        "a\ranon:9", "a\fkernelpagesize_kB:2048", "a\vkernelpagesize_kB:x",
    };
    for (size_t i = 0; i < MH_COUNT(names); i++) {
        MH_AUTO(mh_freep)
        char *line = mh_format("40000000 default file=/%s mapped=2 N0=2 kernelpagesize_kB=16\n", names[i]);
        MH_AUTO(mh_maps_clear) struct mh_maps maps = parse(ONE_MAPPING, line, 1);
        assert_false(maps.list.items[0].is_hugetlb);
        assert_int_equal(maps.list.items[0].anon_bytes, 0);
        assert_int_equal(maps.list.items[0].resident_bytes, 32 * MH_KIB);
    }
}

static void test_mappings_that_change_while_read_are_not_counted_twice(void **state)
{
    (void)state;
    MH_AUTO(mh_maps_clear)
    struct mh_maps maps = parse("00001000-00003000 rw-p 00000000 00:00 0 \n"
                                "00001000-00004000 rw-p 00000000 00:00 0 \n"
                                "00005000-00007000 rw-p 00000000 00:00 0 \n"
                                "00008000-00009000 rw-p 00000000 00:00 0 \n"
                                "0000a000-0000b000 rw",
                                "00001000 default anon=2 N0=2 kernelpagesize_kB=4\n"
                                "00001000 default anon=3 N0=3 kernelpagesize_kB=4\n"
                                "00006000 default anon=1 N0=1 kernelpagesize_kB=4\n"
                                "00008000 default anon=1 N0=1 kernelpagesize_kB=4\n"
                                "0000c000 default anon=1 N0=1 kernelpagesize_kB=4\n",
                                3);
    assert_int_equal(maps.list.items[0].resident_bytes, 8 * MH_KIB);
    assert_int_equal(maps.list.items[1].resident_bytes, 0);
    assert_int_equal(maps.list.items[2].resident_bytes, 4 * MH_KIB);
}

static void test_kernel_without_numa_is_told_from_a_vanished_process(void **state)
{
    struct tree *tree = *state;
    MH_AUTO(mh_maps_clear) struct mh_maps maps = { 0 };
    assert_int_equal(mh_maps_read(&tree->root, 40, &maps), -ESRCH);
    tree_write(tree, "proc/40/maps", ONE_MAPPING);
    assert_int_equal(mh_maps_read(&tree->root, 40, &maps), -EOPNOTSUPP);
    tree_write(tree, "proc/self/numa_maps", "%s", "");
    assert_int_equal(mh_maps_read(&tree->root, 40, &maps), -ESRCH);
    tree_write(tree, "proc/40/numa_maps", "40000000 default anon=1 N0=1 kernelpagesize_kB=4\n");
    assert_int_equal(mh_maps_read(&tree->root, 40, &maps), 0);
    assert_int_equal(maps.list.count, 1);
    assert_int_equal(maps.list.items[0].resident_bytes, 4 * MH_KIB);
}

static void test_captured_processes_add_up_by_node(void **state)
{
    (void)state;
    static const struct {
        const char *path;
        uint64_t node_kib[5];
        uint64_t hugetlb_kib;
    } cases[] = {
        { CAPTURED "/cat-1node", { 1808 }, 0 },
        { CAPTURED "/huge-2node", { 260, 0, 0, 2208 }, 2048 },
        { CAPTURED "/spread-5node", { 8740, 2172, 3996, 524724, 179668 }, 0 },
        { CAPTURED "/sysv-huge", { 0, 12288 }, 12288 },
    };
    for (size_t i = 0; i < MH_COUNT(cases); i++) {
        MH_AUTO(mh_freep) char *text = NULL;
        if (mh_read_text(AT_FDCWD, cases[i].path, &text) < 0) {
            print_message("There is no sample at %s.\n", cases[i].path);
            skip();
        }
        uint64_t node_kib[MH_MAX_NODES] = { 0 };
        uint64_t hugetlb_kib = 0;
        /* The samples come without their maps, and not all in order, so each line gets one of its own. */
        for (char *line, *rest = text; (line = strsep(&rest, "\n")) && *line;) {
            uint64_t start = strtoull(line, NULL, 16);
            MH_AUTO(mh_freep)
            char *range =
                mh_format("%08" PRIx64 "-%08" PRIx64 " rw-p 00000000 00:00 0\n", start, start + MH_GIB);
            MH_AUTO(mh_maps_clear) struct mh_maps maps = parse(range, line, 1);
            const struct mh_mapping *mapping = maps.list.items;
            assert_false(mapping->has_policy);
            MH_EACH(node, mapping->nodes)
                node_kib[node->node_id] += node->bytes / MH_KIB;
            hugetlb_kib += mapping->is_hugetlb ? mapping->resident_bytes / MH_KIB : 0;
        }
        assert_memory_equal(node_kib, cases[i].node_kib, sizeof(cases[i].node_kib));
        assert_int_equal(hugetlb_kib, cases[i].hugetlb_kib);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_column_of_maps_is_kept),
        cmocka_unit_test(test_policy_with_spaces_or_flags_hides_no_pages),
        cmocka_unit_test(test_hugetlb_is_counted_in_its_own_page_size),
        cmocka_unit_test(test_file_name_cannot_forge_a_count),
        cmocka_unit_test(test_mappings_that_change_while_read_are_not_counted_twice),
        TREE_TEST(test_kernel_without_numa_is_told_from_a_vanished_process),
        cmocka_unit_test(test_captured_processes_add_up_by_node),
    };
    return cmocka_run_group_tests_name("maps", tests, NULL, NULL);
}
