#include "configs.h"
#include "memherd/cli/resolve.h"
#include "memherd/config/choices.h"
#include "testing.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#define VM(number, name) "machine.slice/machine-qemu\\x2d" number "\\x2d" name ".scope"

static void store(struct tree *tree, const char *cgroup, const char *section)
{
    char *error = NULL;
    if (mh_choices_store(tree_path(tree, "memherd.conf"), cgroup, section, &error) < 0)
        fail_msg("%s", error);
}

static void assert_verdict(struct tree *tree, const char *cgroup, const char *verdict)
{
    MH_AUTO(config_freep) struct mh_config *config = config_load(tree, "[group my vms]\nmatch = globbed/*\n");
    assert_string_equal(config_verdict(config, cgroup, NULL), verdict);
}

static void test_last_choice_counts_and_is_noticed(void **state)
{
    struct tree *tree = *state;
    MH_AUTO(config_freep) struct mh_config *before = config_load(tree, "");
    assert_false(mh_config_choices_changed(before));
    store(tree, "globbed/a", "default");
    assert_true(mh_config_choices_changed(before));
    assert_verdict(tree, "globbed/a", "default");

    MH_AUTO(config_freep) struct mh_config *after = config_load(tree, NULL);
    assert_false(mh_config_choices_changed(after));
    store(tree, "globbed/a", MH_OPT_OUT);
    assert_true(mh_config_choices_changed(after));
    assert_verdict(tree, "globbed/a", "out");
}

static void test_choice_without_a_section_takes_the_matching_one(void **state)
{
    struct tree *tree = *state;
    static const char *const verdicts[][2] = {
        { "globbed/a", "my vms" },
        { "globbed/b/inner", "my vms" },
        { "elsewhere/a", "default" },
    };
    store(tree, "globbed/a", MH_OPT_OUT);
    for (size_t i = 0; i < MH_COUNT(verdicts); i++) {
        store(tree, verdicts[i][0], MH_BY_MATCH);
        assert_verdict(tree, verdicts[i][0], verdicts[i][1]);
    }
    MH_AUTO(config_freep) struct mh_config *later = config_load(tree, "[group later]\nmatch = elsewhere/*\n");
    assert_string_equal(config_verdict(later, "elsewhere/a", NULL), "later");
    assert_string_equal(config_verdict(later, "elsewhere/b", MH_BY_MATCH), "later");
    assert_string_equal(config_verdict(later, "globbed/a", NULL), "default");
}

static void test_choice_outlasts_a_restart_of_the_vm(void **state)
{
    struct tree *tree = *state;
    store(tree, VM("7", "web"), "my vms");
    assert_verdict(tree, VM("12", "web"), "my vms");
    assert_verdict(tree, VM("7", "db"), "none");
    assert_verdict(tree, VM("3", "old\\x2dweb"), "none");
    store(tree, VM("12", "web"), MH_OPT_OUT);
    assert_verdict(tree, VM("7", "web"), "out");
}

static void test_any_name_is_stored_exactly(void **state)
{
    struct tree *tree = *state;
    const char *name = "a/\"q' #;%41 *\\\x1b[2J\xff\r\n[daemon]";
    store(tree, name, "default");
    store(tree, "b/*", "default");
    assert_verdict(tree, name, "default");
    assert_verdict(tree, "b/c", "none");
}

static void test_stopped_unit_is_found_among_the_choices(void **state)
{
    struct tree *tree = *state;
    const char *path = tree_path(tree, "memherd.conf");
    store(tree, "system.slice/redis.service", "default");
    store(tree, VM("7", "web"), "default");
    assert_formats(mh_choices_find(path, "redis"), "system.slice/redis.service");
    assert_formats(mh_choices_find(path, "/system.slice/redis.service"), "system.slice/redis.service");
    assert_formats(mh_choices_find(path, "machine-qemu\\x2d9\\x2dweb.scope"), VM("*", "web"));
    assert_null(mh_choices_find(path, "nginx"));
}

static void test_edited_file_is_not_overwritten(void **state)
{
    struct tree *tree = *state;
    static const char *const texts[] = { "[daemon]\ninterval = 1s\n", "[choices]\nbroken\n" };
    for (size_t i = 0; i < MH_COUNT(texts); i++) {
        tree_write(tree, "conf.d/zz-choices.conf", "%s", texts[i]);
        MH_AUTO(mh_freep) char *error = NULL;
        assert_int_equal(mh_choices_store(tree_path(tree, "memherd.conf"), "a", "default", &error), -EINVAL);
        assert_contains(error, "zz-choices.conf:");
        char *text = NULL;
        assert_int_equal(mh_read_text(tree->root.fd, "conf.d/zz-choices.conf", &text), 0);
        assert_formats(text, texts[i]);
    }
}

static void test_choice_that_could_not_be_read_back_is_refused(void **state)
{
    struct tree *tree = *state;
    MH_AUTO(mh_freep) char *spaces = mh_format("%2000s", "a");
    MH_AUTO(mh_freep) char *error = NULL;
    store(tree, "a", "default");
    assert_int_equal(mh_choices_store(tree_path(tree, "memherd.conf"), spaces, "default", &error), -E2BIG);
    assert_verdict(tree, "a", "default");
}

struct writer {
    pthread_t thread;
    const char *config_path;
    char cgroup[2];
};

static void *write_choice(void *argument)
{
    struct writer *writer = argument;
    char *error = NULL;
    mh_choices_store(writer->config_path, writer->cgroup, "default", &error);
    return error;
}

static void test_concurrent_choices_are_all_kept(void **state)
{
    struct tree *tree = *state;
    struct writer writers[8];
    for (size_t i = 0; i < MH_COUNT(writers); i++) {
        writers[i] =
            (struct writer){ .config_path = tree_path(tree, "memherd.conf"), .cgroup = { (char)('a' + i) } };
        assert_int_equal(pthread_create(&writers[i].thread, NULL, write_choice, &writers[i]), 0);
    }
    for (size_t i = 0; i < MH_COUNT(writers); i++)
        assert_int_equal(pthread_join(writers[i].thread, NULL), 0);
    for (size_t i = 0; i < MH_COUNT(writers); i++)
        assert_verdict(tree, writers[i].cgroup, "default");
}

/* The path, or the message. */
static char *resolve(struct tree *tree, const char *name)
{
    struct mh_cgroupfs fs = { .mount = tree->path, .fd = tree->root.fd };
    char *path = NULL;
    char *error = NULL;
    return mh_cli_resolve_cgroup(&fs, name, &path, &error) < 0 ? error : path;
}

static void assert_unresolved(struct tree *tree, const char *name, const char *message)
{
    MH_AUTO(mh_freep) char *error = resolve(tree, name);
    assert_contains(error, message);
}

static void test_names_of_a_cgroup(void **state)
{
    struct tree *tree = *state;
    const char *redis = "system.slice/redis.service";
    tree_mkdir(tree, redis);
    tree_mkdir(tree, "system.slice/_memory.service");
    tree_mkdir(tree, "system.slice/system-postgresql.slice/postgresql@15-main.service");
    tree_mkdir(tree, "machine.slice/box.scope/system.slice/redis.service");
    tree_mkdir(tree, "machine.slice/box.scope/system.slice/inner.service");
    tree_write(tree, "system.slice/cgroup.procs", "\n");
    struct stat status;
    if (stat(tree_path(tree, "system.slice"), &status) == 0 && status.st_nlink < 3) {
        print_message("This file system does not count subfolders as cgroupfs does.\n");
        skip();
    }
    assert_formats(resolve(tree, redis), redis);
    assert_formats(resolve(tree, "/system.slice//redis.service/"), redis);
    assert_formats(resolve(tree, tree_path(tree, redis)), redis);
    assert_formats(resolve(tree, "redis.service"), redis);
    assert_formats(resolve(tree, "redis"), redis);
    assert_formats(resolve(tree, "memory"), "system.slice/_memory.service");

    assert_unresolved(tree, "postgresql.service", "did you mean postgresql@15-main.service?");
    assert_unresolved(tree, "inner.service", "neither a cgroup nor a running unit");
    assert_unresolved(tree, "system.slice/absent", "no such cgroup");
    assert_unresolved(tree, "system.slice/cgroup.procs", "Not a directory");
    assert_unresolved(tree, "system.slice/../..", "cannot hold . or ..");
    assert_unresolved(tree, "/", "is the root cgroup");
    assert_unresolved(tree, "", "is the root cgroup");
    tree_mkdir(tree, "other.slice/redis.service");
    assert_unresolved(tree, "redis", "give the path");
}

static void test_choice_holds_for_a_machine_inside_another(void **state)
{
    struct tree *tree = *state;
    char *error = NULL;
    assert_int_equal(mh_choices_store(tree_path(tree, "memherd.conf"), "machine/lxc-1-a/machine/qemu-2-b",
                                      MH_OPT_OUT, &error),
                     0);
    MH_AUTO(config_freep) struct mh_config *config = config_load(tree, "[group all]\nmatch = **\n");
    assert_string_equal(config_verdict(config, "machine/lxc-1-a/machine/qemu-2-b", NULL), "out");
    assert_string_equal(config_verdict(config, "machine/lxc-30-a/machine/qemu-4-b", NULL), "out");
    assert_string_equal(config_verdict(config, "machine/lxc-1-a/machine/qemu-2-c", NULL), "all");
}

static void test_machine_directly_below_the_root_is_found(void **state)
{
    const char *path = tree_path(*state, "memherd.conf");
    char *error = NULL;
    assert_int_equal(mh_choices_store(path, "machine-qemu\\x2d3\\x2da.scope", MH_OPT_OUT, &error), 0);
    assert_formats(mh_choices_find(path, "machine-qemu\\x2d3\\x2da.scope"), "machine-qemu\\x2d*\\x2da.scope");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(test_last_choice_counts_and_is_noticed),
        TREE_TEST(test_choice_without_a_section_takes_the_matching_one),
        TREE_TEST(test_choice_outlasts_a_restart_of_the_vm),
        TREE_TEST(test_any_name_is_stored_exactly),
        TREE_TEST(test_stopped_unit_is_found_among_the_choices),
        TREE_TEST(test_edited_file_is_not_overwritten),
        TREE_TEST(test_choice_that_could_not_be_read_back_is_refused),
        TREE_TEST(test_concurrent_choices_are_all_kept),
        TREE_TEST(test_names_of_a_cgroup),
        TREE_TEST(test_choice_holds_for_a_machine_inside_another),
        TREE_TEST(test_machine_directly_below_the_root_is_found),
    };
    return cmocka_run_group_tests_name("choices", tests, NULL, NULL);
}
