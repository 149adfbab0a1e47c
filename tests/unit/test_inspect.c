#include "memherd/base/json.h"
#include "program.h"
#include "testing.h"

#include <fcntl.h>
#include <json.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAPPED_BYTES (256 * MH_MIB)
#define TOUCHED_BYTES (32 * MH_MIB)

/* A process that has touched a part of a mapping, and lives until its socket is closed. */
struct child {
    struct tree *tree;
    pid_t pid;
    char *pid_text;
    int fd;
};

static int hold_memory(int fd)
{
    char *memory = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return 1;
    memset(memory, 1, TOUCHED_BYTES);
    return write(fd, memory, 1) != 1 || read(fd, memory, 1) != 0;
}

static int child_setup(void **state)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        close(fds[0]);
        _exit(hold_memory(fds[1]));
    }
    close(fds[1]);
    char ready;
    assert_int_equal(read(fds[0], &ready, 1), 1);
    struct child *child = MH_NEW(struct child, 1);
    *child = (struct child){ tree_new(), pid, mh_format("%d", pid), fds[0] };
    *state = child;
    return 0;
}

static int child_teardown(void **state)
{
    struct child *child = *state;
    int status = -1;
    mh_close_fd(&child->fd);
    waitpid(child->pid, &status, 0);
    tree_free(child->tree);
    free(child->pid_text);
    free(child);
    return status;
}

#define CHILD_TEST(test) cmocka_unit_test_setup_teardown(test, child_setup, child_teardown)

static struct json_object *inspect(const struct child *child)
{
    struct outcome outcome = RUN(child->tree, "inspect", child->pid_text, "--seconds", "0", "--json");
    assert_string_equal(outcome.err, "");
    assert_int_equal(outcome.status, 0);
    struct json_object *json = mh_json_parse(outcome.out);
    assert_non_null(json);
    return json;
}

static uint64_t figure(struct json_object *object, const char *key)
{
    uint64_t value = 0;
    if (!mh_json_get_u64(object, key, &value))
        fail_msg("%s is not a number", key);
    return value;
}

static void assert_fails(struct outcome outcome, int status, const char *message)
{
    assert_contains(outcome.err, message);
    assert_int_equal(outcome.status, status);
    assert_string_equal(outcome.out, "");
}

static void test_resident_memory_agrees_with_the_kernel_and_adds_up_by_node(void **state)
{
    const struct child *child = *state;
    if (access("/proc/self/numa_maps", F_OK) < 0) {
        print_message("This kernel has no NUMA support.\n");
        skip();
    }
    MH_AUTO(mh_json_freep) struct json_object *json = inspect(child);
    MH_AUTO(mh_freep) char *path = mh_format("/proc/%d/smaps_rollup", child->pid);
    MH_AUTO(mh_freep) char *rollup = NULL;
    assert_int_equal(mh_read_text(AT_FDCWD, path, &rollup), 0);
    uint64_t rss_bytes = mh_key_or_zero(rollup, "Rss");
    assert_true(rss_bytes >= TOUCHED_BYTES);
    assert_in_range(figure(json, "resident_bytes"), rss_bytes - MH_MIB, rss_bytes + MH_MIB);

    struct json_object *nodes = mh_json_get(json, "nodes");
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < mh_json_length(nodes); i++) {
        uint64_t id = figure(mh_json_at(nodes, i), "id");
        assert_true(i == 0 || id > figure(mh_json_at(nodes, i - 1), "id"));
        total_bytes += figure(mh_json_at(nodes, i), "resident_bytes");
    }
    assert_int_equal(total_bytes, figure(json, "resident_bytes"));
}

static void test_hot_memory_is_null_when_it_was_not_watched(void **state)
{
    const struct child *child = *state;
    MH_AUTO(mh_json_freep) struct json_object *json = inspect(child);
    struct json_object *hot = NULL;
    assert_true(json_object_object_get_ex(json, "hot_bytes", &hot));
    assert_null(hot);
    assert_non_null(mh_json_get_text(json, "note"));
    assert_int_equal(figure(json, "pid"), child->pid);
}

static void test_table_says_what_was_not_measured_and_nothing_is_left_behind(void **state)
{
    const struct child *child = *state;
    struct outcome outcome = RUN(child->tree, "inspect", "--seconds=0", child->pid_text);
    MH_AUTO(mh_freep) char *title = mh_format("Process %d\n", child->pid);
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, title);
    assert_contains(outcome.out, "RESIDENT");
    assert_contains(outcome.out, "hot and cold are not measured: ");
    assert_null(strstr(outcome.out, "Reclaim:"));
    assert_int_equal(access(tree_path(child->tree, "run"), F_OK), -1);
}

static void test_missing_process_is_named_in_the_error(void **state)
{
    /* The kernel hands out neither of these. */
    assert_fails(RUN(*state, "inspect", "4194305", "--seconds", "0", "--json"), 1, "no process 4194305");
    assert_fails(RUN(*state, "inspect", "0", "--seconds", "0"), 1, "no process 0");
}

static void test_wrong_usage_exits_with_2(void **state)
{
    static const char *const bad_seconds[] = { "", "-1", "1.5", "5s", "86401", "18446744073709551616" };
    struct tree *tree = *state;
    assert_fails(RUN(tree, "inspect"), 2, "name a PID or a CGROUP");
    assert_fails(RUN(tree, "inspect", "4194305", "extra"), 2, "unexpected argument \"extra\"");
    assert_fails(RUN(tree, "inspect", "4194305", "--hot"), 2, "no option --hot");
    assert_fails(RUN(tree, "inspect", "4194305", "--seconds"), 2, "--seconds needs a value");
    for (size_t i = 0; i < MH_COUNT(bad_seconds); i++)
        assert_fails(RUN(tree, "inspect", "4194305", "--seconds", bad_seconds[i]), 2, "--seconds takes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(test_resident_memory_agrees_with_the_kernel_and_adds_up_by_node),
        CHILD_TEST(test_hot_memory_is_null_when_it_was_not_watched),
        CHILD_TEST(test_table_says_what_was_not_measured_and_nothing_is_left_behind),
        TREE_TEST(test_missing_process_is_named_in_the_error),
        TREE_TEST(test_wrong_usage_exits_with_2),
    };
    return cmocka_run_group_tests_name("inspect", tests, NULL, NULL);
}
