/* Input past a limit is refused under caps on memory and time. Up to a limit, cost grows as the input does.
 */
#include "configs.h"
#include "memherd/base/buffer.h"
#include "memherd/base/clock.h"
#include "memherd/base/qemu.h"
#include "memherd/config/choices.h"
#include "memherd/kernel/memcg.h"
#include "memherd/kernel/topology.h"
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NODES "sys/devices/system/node/"
#define ACCEPTED "accepted"
#define CAP_BYTES (32 * MH_MIB)
#define CAP_CPU_SECONDS 2
#define CAP_WAIT_SECONDS 30

/* Reads its input from the tree. Returns the error, or NULL. */
typedef char *(*reader)(struct tree *tree);

static char *read_config(struct tree *tree)
{
    MH_AUTO(config_freep) struct mh_config *config = NULL;
    char *error = NULL;
    mh_config_load(tree_path(tree, "memherd.conf"), &config, &error);
    return error;
}

static char *store_choice(struct tree *tree)
{
    char *error = NULL;
    mh_choices_store(tree_path(tree, "memherd.conf"), "new", MH_OPT_OUT, &error);
    return error;
}

static char *read_topology(struct tree *tree)
{
    MH_AUTO(mh_topology_clear) struct mh_topology topology = { 0 };
    char *error = NULL;
    mh_topology_read(&tree->root, &topology, &error);
    return error;
}

static char *read_numa_stat(struct tree *tree)
{
    static struct mh_node nodes[MH_MAX_NODES];
    static uint64_t bytes[MH_MAX_NODES];
    uint64_t count = 0;
    mh_read_u64(tree->root.fd, "count", &count);
    for (int n = 0; n < (int)count; n++)
        nodes[n].id = n;
    mh_memcg_read_nodes(tree->root.fd, &(struct mh_topology){ .nodes = nodes, .count = (int)count }, bytes);
    return count && bytes[count - 1] ? NULL : mh_strdup("the last node has no memory");
}

/* Spaces stand between the arguments. */
static char *read_qemu(struct tree *tree)
{
    MH_AUTO(mh_freep) char *text = NULL;
    if (mh_read_text(tree->root.fd, "cmdline", &text) < 0)
        return mh_strdup("no cmdline");
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++)
        if (text[i] == ' ')
            text[i] = '\0';
    MH_AUTO(mh_qemu_clear) struct mh_qemu guest = { 0 };
    return mh_qemu_parse(text, length, &guest) < 0 ? mh_strdup("makes no sense") : NULL;
}

static bool set_caps(void)
{
    alarm(CAP_WAIT_SECONDS);
#ifndef __SANITIZE_ADDRESS__
    uint64_t pages = 0;
    mh_read_u64(AT_FDCWD, "/proc/self/statm", &pages);
    rlim_t bytes = pages * (uint64_t)getpagesize() + CAP_BYTES;
    if (!pages || setrlimit(RLIMIT_AS, &(struct rlimit){ bytes, bytes }) < 0)
        return false;
#endif
    return setrlimit(RLIMIT_CPU, &(struct rlimit){ CAP_CPU_SECONDS, CAP_CPU_SECONDS }) == 0;
}

static void assert_capped(struct tree *tree, reader read, const char *expected)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        const char *error = set_caps() ? read(tree) : "cannot set the caps";
        bool is_right = strstr(error ? error : ACCEPTED, expected);
        if (!is_right)
            print_error("%s\n", error ? error : ACCEPTED);
        _exit(!is_right);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status)
        fail_msg("expected \"%s\", and the wait status is %#x", expected, status);
}

/* In `item`, @ stands for the number of the repeat. */
static void write_repeated(struct tree *tree, const char *name, const char *head, const char *item, int count,
                           const char *tail)
{
    struct mh_buffer buffer;
    FILE *out = mh_buffer_start(&buffer);
    fputs(head, out);
    int before = (int)strcspn(item, "@");
    for (int i = 0; i < count; i++) {
        if (item[before])
            fprintf(out, "%.*s%d%s", before, item, i, item + before + 1);
        else
            fputs(item, out);
    }
    fputs(tail, out);
    MH_AUTO(mh_freep) char *text = mh_buffer_finish(&buffer);
    tree_write(tree, name, "%s", text);
}

/* Puts a sparse file, an endless one, a folder and a pipe in the place of a file. */
static void assert_odd_files_refused(struct tree *tree, const char *name, reader read, const char *too_large,
                                     const char *of_pipe)
{
    const char *path = tree_path(tree, name);
    tree_write(tree, name, "%s", "");
    assert_int_equal(truncate(path, (off_t)(64 * MH_GIB)), 0);
    assert_capped(tree, read, too_large);
    tree_remove(tree, name);
    assert_int_equal(symlink("/dev/zero", path), 0);
    assert_capped(tree, read, too_large);
    tree_remove(tree, name);
    tree_mkdir(tree, name);
    assert_capped(tree, read, "Is a directory");
    tree_remove(tree, name);
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_capped(tree, read, of_pipe);
    tree_remove(tree, name);
}

static void test_odd_files_as_configuration(void **state)
{
    struct tree *tree = *state;
    static const char too_large[] = "larger than the limit of 1 MiB";
    assert_odd_files_refused(tree, "memherd.conf", read_config, too_large, "nothing writes to");
    tree_write(tree, "memherd.conf", "[daemon]\n");
    assert_odd_files_refused(tree, "conf.d/1.conf", read_config, too_large, "not a regular file");
    MH_AUTO(mh_freep) char *choices = mh_choices_path("memherd.conf");
    assert_odd_files_refused(tree, choices, store_choice, too_large, "nothing writes to");
}

static void test_configuration_may_come_through_a_pipe(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t writer = fork();
    assert_true(writer >= 0);
    if (writer == 0) {
        usleep(50 * MH_MSEC);
        _exit(dprintf(ends[1], "[group late]\n") < 0);
    }
    close(ends[1]);
    MH_AUTO(mh_freep) char *path = mh_format("/proc/self/fd/%d", ends[0]);
    assert_int_equal(symlink(path, tree_path(*state, "memherd.conf")), 0);
    MH_AUTO(config_freep) struct mh_config *config = config_load(*state, NULL);
    assert_non_null(mh_config_section(config, "late"));
    close(ends[0]);
    assert_int_equal(waitpid(writer, NULL, 0), writer);
}

static void test_limits_of_the_configuration(void **state)
{
    static const struct {
        const char *head;
        const char *item;
        int most;
        int far_too_many;
        const char *error;
    } limits[] = {
        { "", "#234567\n", 131072, 1000000, "larger than the limit of 1 MiB" },
        { "", "#", 4096, 1000000, "conf:1: the line is longer than the limit" },
        { "", "[group @]\n", 1024, 70000, "conf:1025: more than the limit of 1024 sections" },
        { "[choices]\n", "enable=@\n", 10000, 80000, "more than 10000 choices" },
    };
    for (size_t i = 0; i < MH_COUNT(limits); i++) {
        const int counts[] = { limits[i].most, limits[i].most + 1, limits[i].far_too_many };
        for (size_t k = 0; k < MH_COUNT(counts); k++) {
            write_repeated(*state, "memherd.conf", limits[i].head, limits[i].item, counts[k], "");
            assert_capped(*state, read_config, k ? limits[i].error : ACCEPTED);
        }
    }
}

static void test_choices_do_not_pile_up_over_files(void **state)
{
    struct tree *tree = *state;
    write_repeated(tree, "memherd.conf", "[choices]\n", "enable=@\n", 80000, "");
    tree_mkdir(tree, "conf.d");
    for (int i = 0; i < 100; i++) {
        MH_AUTO(mh_freep) char *name = mh_format("conf.d/%d.conf", i);
        assert_int_equal(symlinkat("../memherd.conf", tree->root.fd, name), 0);
    }
    assert_capped(tree, read_config, "more than 10000 choices");
}

static void test_repeats_of_a_choice_count_once_and_the_last_wins(void **state)
{
    struct tree *tree = *state;
    write_repeated(tree, "memherd.conf", "[choices]\n", "enable=a\n", 30000, "");
    tree_write(tree, "conf.d/1.conf", "[choices]\ndisable=a\n");
    MH_AUTO(config_freep) struct mh_config *config = config_load(tree, NULL);
    assert_string_equal(config_verdict(config, "a", NULL), "out");
}

static void test_limits_of_the_machine(void **state)
{
    struct tree *tree = *state;
    static const char out_of_range[] = "the limits are 1024 nodes and 8192 CPUs";
    tree_write(tree, NODES "online", "1023");
    tree_write(tree, NODES "node1023/cpulist", "0-8191");
    assert_capped(tree, read_topology, ACCEPTED);
    tree_write(tree, NODES "node1023/cpulist", "0-8192");
    assert_capped(tree, read_topology, out_of_range);
    tree_write(tree, NODES "node1023/cpulist", "0-18446744073709551616");
    assert_capped(tree, read_topology, out_of_range);
    tree_remove(tree, NODES "node1023/cpulist");
    write_repeated(tree, NODES "node1023/cpumap", "1", ",00000000", 256, "");
    assert_capped(tree, read_topology, out_of_range);
    tree_write(tree, NODES "online", "0-1024");
    assert_capped(tree, read_topology, out_of_range);
    tree_write(tree, NODES "online", "0-8191");
    assert_capped(tree, read_topology, out_of_range);
    tree_remove(tree, NODES "online");
    tree_mkdir(tree, NODES "node4000000000");
    assert_capped(tree, read_topology, out_of_range);
}

static void test_odd_files_in_a_captured_tree(void **state)
{
    tree_write(*state, NODES "node0/cpulist", "0");
    assert_odd_files_refused(*state, NODES "node0/meminfo", read_topology, "File too large", "no MemTotal");
}

/* Any process can call itself kvm. Its command line is cut at 256 KiB. */
static void test_hostile_command_lines(void **state)
{
    MH_AUTO(mh_freep) char *head = mh_format("kvm -object {\"%0130000d\":[", 0);
    write_repeated(*state, "cmdline", head, "1,", 60000, "1]}");
    assert_capped(*state, read_qemu, "makes no sense");
    write_repeated(*state, "cmdline", "kvm -smp 8192 -numa node", " -numa cpu,node-id=0", 8192, "");
    assert_capped(*state, read_qemu, "makes no sense");
}

static uint64_t least_cpu_usec(struct tree *tree, reader read)
{
    uint64_t least = UINT64_MAX;
    for (int run = 0; run < 3; run++) {
        uint64_t start = mh_cpu_usec();
        MH_AUTO(mh_freep) char *error = read(tree);
        uint64_t spent = mh_cpu_usec() - start;
        if (error)
            fail_msg("%s", error);
        least = MH_MIN(least, spent);
    }
    return least;
}

static void test_cost_grows_as_the_input_does(void **state)
{
    static const struct {
        reader read;
        const char *file;
        const char *head;
        const char *item;
        int count;
    } shapes[] = {
        { read_config, "memherd.conf", "", "# a comment\n", 87000 },
        { read_config, "memherd.conf", "[group a]\n", "match = a/@\n", 60000 },
        { read_config, "memherd.conf", "[group a]\nmatch =", " 'a'", 1000 },
        { read_config, "memherd.conf", "", "[group @]\n", 1024 },
        { read_config, "memherd.conf", "[choices]\n", "enable = a/@\n", 10000 },
        { read_topology, NODES "node0/cpulist", "0", ",@", 8192 },
        { read_numa_stat, "memory.numa_stat", "anon", " N@=4096", 1024 },
        { read_qemu, "cmdline", NULL, " -numa cpu,node-id=0,core-id=@", 8192 },
    };
    for (size_t i = 0; i < MH_COUNT(shapes); i++) {
        uint64_t usec[2];
        for (int is_full = 0; is_full < 2; is_full++) {
            int count = is_full ? shapes[i].count : shapes[i].count / 32;
            MH_AUTO(mh_freep) char *qemu = mh_format("kvm -numa node -smp %d", count);
            tree_write(*state, "count", "%d", count);
            write_repeated(*state, shapes[i].file, shapes[i].head ? shapes[i].head : qemu, shapes[i].item,
                           count, "");
            usec[is_full] = least_cpu_usec(*state, shapes[i].read);
        }
        /* The square would be 1,024 times. The rest is room for caches and noise. */
        if (usec[1] > 160 * usec[0] + MH_MSEC)
            fail_msg("32 times \"%s\" costs %.0f times as much", shapes[i].item, mh_share(usec[1], usec[0]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(test_odd_files_as_configuration),
        TREE_TEST(test_configuration_may_come_through_a_pipe),
        TREE_TEST(test_limits_of_the_configuration),
        TREE_TEST(test_choices_do_not_pile_up_over_files),
        TREE_TEST(test_repeats_of_a_choice_count_once_and_the_last_wins),
        TREE_TEST(test_limits_of_the_machine),
        TREE_TEST(test_odd_files_in_a_captured_tree),
        TREE_TEST(test_hostile_command_lines),
        TREE_TEST(test_cost_grows_as_the_input_does),
    };
    return cmocka_run_group_tests_name("limits", tests, NULL, NULL);
}
