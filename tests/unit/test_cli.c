#include "machine.h"
#include "memherd/base/json.h"
#include "memherd/base/replace.h"
#include "memherd/report/rundir.h"
#include "program.h"
#include "testing.h"

#include <unistd.h>

static void assert_fails(struct outcome outcome, int status, const char *message)
{
    assert_contains(outcome.err, message);
    assert_string_equal(outcome.out, "");
    assert_int_equal(outcome.status, status);
}

static void test_every_command_has_help(void **state)
{
    struct tree *tree = *state;
    static const char *const names[] = { "run",          "status",   "inspect", "enable",  "disable",
                                         "check-config", "topology", "advise",  "restore", "replay",
                                         "top",          "explain",  "doctor",  "pause",   "resume",
                                         "metrics",      "warm",     "standby" };
    const char *overview = RUN(tree, "--help").out;
    for (size_t i = 0; i < MH_COUNT(names); i++) {
        MH_AUTO(mh_freep) char *usage = mh_format("Usage: memherd %s", names[i]);
        struct outcome outcome = RUN(tree, names[i], "--help");
        assert_int_equal(outcome.status, 0);
        assert_contains(outcome.out, usage);
        assert_contains(overview, names[i]);
        assert_int_equal(RUN(tree, names[i], "--nonsense").status, 2);
    }
    assert_string_equal(RUN(tree, "--version").out, "memherd " MH_VERSION "\n");
}

static void test_wrong_usage_exits_with_2(void **state)
{
    struct tree *tree = *state;
    assert_fails(RUN(tree, NULL), 2, "no command given");
    assert_fails(RUN(tree, "staus"), 2, "did you mean \"status\"?");
    assert_fails(RUN(tree, "\x1b[2J"), 2, "unknown command \"\\x1b[2J\"");
    assert_fails(RUN(tree, "topology", "--sysroot"), 2, "--sysroot needs a value");
    assert_fails(RUN(tree, "topology", "--json", "-xy"), 2, "topology has no option -x");
    assert_fails(RUN(tree, "status", "extra"), 2, "unexpected argument \"extra\"");
    assert_fails(RUN(tree, "enable"), 2, "enable needs a cgroup");
    assert_fails(RUN(tree, "disable", "a", "--as", "b"), 2, "disable has no option --as");
    assert_fails(RUN(tree, "advise"), 2, "advise needs -w");
    static const char *const requests[] = { "", "-1", "nan", "1e3", "1.2.3", ":5", "1:", "1:-5", "1:5G" };
    for (size_t i = 0; i < MH_COUNT(requests); i++)
        assert_fails(RUN(tree, "advise", "-w", requests[i]), 2, "expected NCPUS[:MB]");
}

static void test_failed_write_is_a_failure(void **state)
{
    struct tree *tree = *state;
    machine_write(tree, 2);
    struct invocation invocation = { .stdout_path = "/dev/full",
                                     .arguments = { "topology", "--sysroot", "." } };
    assert_fails(program_run(tree, &invocation), 1, "cannot write to standard output");
}

static void test_called_as_numad_it_advises(void **state)
{
    struct tree *tree = *state;
    machine_write(tree, 4);
    struct invocation invocation = { .name = "/usr/bin/numad",
                                     .arguments = { "-w", "6:1024", "--sysroot", "." } };
    struct outcome outcome = program_run(tree, &invocation);
    assert_string_equal(outcome.out, "0-1\n");
    assert_int_equal(outcome.status, 0);
}

static void test_topology_table_is_plain_in_a_pipe(void **state)
{
    struct tree *tree = *state;
    assert_fails(RUN(tree, "topology", "--sysroot", "absent"), 1, "absent: No such file");
    machine_write(tree, 2);
    assert_string_equal(RUN(tree, "topology", "--sysroot", ".").out, "NODE CPUS   MEMORY DISTANCES\n"
                                                                     "   0 0-3  16.0 GiB 10 12\n"
                                                                     "   1 4-7  16.0 GiB 12 10\n");
}

static void test_check_config(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, "a.conf", "[group a]\nmatch = memherd-test-absent/*\nkeep = 0.5 GiB\n");
    struct outcome outcome = RUN(tree, "check-config", "a.conf");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, "keep = 512M\n");
    assert_contains(outcome.err, "warning: a.conf:2: memherd-test-absent/* matches no cgroup");

    tree_write(tree, "conf.d/b.conf", "[group a]\nplaec = on\n");
    outcome = RUN(tree, "check-config", "a.conf");
    assert_fails(outcome, 1, "");
    assert_string_equal(outcome.err, "conf.d/b.conf:2: unknown key \"plaec\"; did you mean \"place\"?\n");
}

static void publish_group(struct tree *tree, const char *name, int *lock_fd)
{
    assert_int_equal(setenv("MEMHERD_RUNDIR", tree_path(tree, "run"), 1), 0);
    MH_AUTO(mh_close_fd) int dir_fd = -1;
    assert_int_equal(mh_rundir_lock(&dir_fd, lock_fd), 0);
    MH_AUTO(mh_freep)
    char *text = mh_format("{'version':1,'pid':%d,'config':'%s/live.conf','warnings':['no swap'],"
                           "'nodes':[{'id':8,'memory_bytes':2147483648,'free_bytes':null}],"
                           "'groups':[{'cgroup':'%s','section':'vms','resident_bytes':"
                           "1288490189,'hot_bytes':null,"
                           "'cold_source':'lru_gen','estimates':['locality'],'locality':0.97,'home_nodes':'8'"
                           ",'nodes':[{'id':8,'resident_bytes':335544320}],"
                           "'holding':{'place':'pinned','reclaim':null}}]}",
                           getpid(), tree->path, name);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    assert_int_equal(mh_replace_file(dir_fd, MH_STATUS_FILE, text, false), 0);
}

static void publish_status(struct tree *tree, int *lock_fd)
{
    publish_group(tree, "a\\\\x2db\\u001b[2J", lock_fd);
}

/* An accent, a wide character, one without width, and U+0378, which is unassigned. */
#define FOREIGN_NAME "caf\xc3\xa9\xe6\x97\xa5\xe2\x80\x8b\xcd\xb8"

static void test_names_are_shown_in_every_locale(void **state)
{
    struct tree *tree = *state;
    static const struct {
        const char *variable;
        const char *cell;
    } locales[] = {
        { "LC_ALL=C", "caf\\xc3\\xa9\\xe6\\x97\\xa5\\xe2\\x80\\x8b\\xcd\\xb8  all" },
        { "LC_ALL=xx_XX.absent", "caf\\xc3\\xa9\\xe6\\x97\\xa5\\xe2\\x80\\x8b\\xcd\\xb8  all" },
        { "LC_ALL=C.UTF-8", "caf\xc3\xa9\xe6\x97\xa5\xe2\x80\x8b\\xcd\\xb8  all" },
    };
    MH_AUTO(mh_close_fd) int lock_fd = -1;
    publish_group(tree, FOREIGN_NAME, &lock_fd);
    for (size_t i = 0; i < MH_COUNT(locales); i++) {
        struct invocation invocation = { .variable = locales[i].variable, .arguments = { "status" } };
        assert_contains(program_run(tree, &invocation).out, locales[i].cell);
        invocation.arguments[0] = "top";
        assert_contains(program_run(tree, &invocation).out, "caf");
        invocation.arguments[0] = "explain";
        invocation.arguments[1] = FOREIGN_NAME;
        assert_contains(program_run(tree, &invocation).out, FOREIGN_NAME);
    }
}

static void test_status_of_a_running_daemon(void **state)
{
    struct tree *tree = *state;
    MH_AUTO(mh_close_fd) int lock_fd = -1;
    publish_status(tree, &lock_fd);
    struct outcome outcome = RUN(tree, "status");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, "Warning: no swap\n");
    assert_contains(outcome.out, "a\\x2db\\x1b[2J  all  1.2 GiB   -    -       - lru_gen\n");
    assert_contains(outcome.out, "8  320 MiB");
    assert_contains(outcome.out, "~97%");
    assert_contains(outcome.out, "place: pinned\n");
    assert_null(strchr(outcome.out, '\x1b'));

    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_parse(RUN(tree, "status", "--json").out);
    assert_int_equal(mh_json_length(mh_json_get(json, "groups")), 1);
    assert_false(mh_json_get_bool(json, "stale"));
}

static void test_status_without_a_daemon(void **state)
{
    struct tree *tree = *state;
    assert_fails(RUN(tree, "status", "--json"), 1, "no daemon is running");
    int lock_fd = -1;
    publish_status(tree, &lock_fd);
    mh_close_fd(&lock_fd);
    struct outcome outcome = RUN(tree, "status");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.out, "STALE");
    assert_contains(outcome.out, "1.2 GiB");
    assert_contains(RUN(tree, "status", "--json").out, "\"stale\":true");
}

static void test_metrics_follow_the_daemon(void **state)
{
    struct tree *tree = *state;
    int lock_fd = -1;
    publish_status(tree, &lock_fd);
    const char *text = RUN(tree, "metrics").out;
    assert_contains(text, "\nmemherd_up 1\n");
    assert_contains(text, "\nmemherd_group_resident_bytes{cgroup=\"a\\\\x2db\\\\x1b[2J\"} 1288490189\n");
    assert_contains(text, "\"} 0.97\n");
    assert_contains(text, "action=\"place\"} 1\n");
    assert_null(strstr(text, "\nmemherd_group_hot_bytes"));
    mh_close_fd(&lock_fd);
    struct outcome outcome = RUN(tree, "metrics");
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.out, "\nmemherd_up 0\n");
    assert_null(strstr(outcome.out, "cgroup"));
}

static void test_doctor_runs_anywhere(void **state)
{
    struct outcome outcome = RUN((struct tree *)*state, "doctor", "--json");
    assert_int_equal(outcome.status, 0);
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_parse(outcome.out);
    assert_true(mh_json_length(mh_json_get(json, "checks")) > 10);
    MH_EACH_JSON(check, mh_json_get(json, "checks"))
        assert_int_equal(!strcmp(mh_json_text_of(check, "verdict"), "ok"), !mh_json_get(check, "fix"));
}

static void test_enable_uses_the_running_daemons_configuration(void **state)
{
    struct tree *tree = *state;
    tree_write(tree, "live.conf", "\n");
    tree_write(tree, "given.conf", "\n");
    int lock_fd = -1;
    publish_status(tree, &lock_fd);
    assert_fails(RUN(tree, "enable", "a", "--as", "absent", "--config", "given.conf"), 1,
                 "/live.conf or its conf.d");
    mh_close_fd(&lock_fd);
    assert_fails(RUN(tree, "enable", "a", "--as", "absent", "--config", "given.conf"), 1,
                 "/given.conf or its conf.d");
    assert_int_equal(access(tree_path(tree, "conf.d"), F_OK), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(test_every_command_has_help),
        TREE_TEST(test_wrong_usage_exits_with_2),
        TREE_TEST(test_failed_write_is_a_failure),
        TREE_TEST(test_called_as_numad_it_advises),
        TREE_TEST(test_topology_table_is_plain_in_a_pipe),
        TREE_TEST(test_check_config),
        TREE_TEST(test_status_of_a_running_daemon),
        TREE_TEST(test_names_are_shown_in_every_locale),
        TREE_TEST(test_status_without_a_daemon),
        TREE_TEST(test_metrics_follow_the_daemon),
        TREE_TEST(test_doctor_runs_anywhere),
        TREE_TEST(test_enable_uses_the_running_daemons_configuration),
    };
    return cmocka_run_group_tests_name("cli", tests, NULL, NULL);
}
