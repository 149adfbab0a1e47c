#include "memherd/base/glob.h"
#include "memherd/base/util.h"
#include "testing.h"

static bool matches(const char *glob, const char *path)
{
    return mh_glob_match(glob, path, strlen(path));
}

static void test_wildcards(void **state)
{
    (void)state;
    assert_true(matches("a/*", "a/b.scope"));
    assert_false(matches("a/*", "a/b/c"));
    assert_true(matches("a/**", "a/b/c"));
    assert_false(matches("a/**", "a"));
    assert_true(matches("**/x*", "a/x/b/xy"));
    assert_true(matches("caf?", "café"));
    assert_true(matches("*é", "café"));
    assert_false(matches("a?b", "a/b"));
    assert_true(mh_glob_match("a/*", "a/b/c", 3));
}

static void test_backslashes_and_brackets_are_literal(void **state)
{
    (void)state;
    assert_true(matches("m\\x2d*\\x2dweb", "m\\x2d7\\x2dweb"));
    assert_false(matches("m\\x2d*", "mx2d7"));
    assert_true(matches("*[ab]", "x[ab]"));
    assert_false(matches("*[ab]", "xa"));
}

/* The definition, which takes exponential time. */
static bool by_definition(const char *glob, const char *path) /* NOLINT(misc-no-recursion) */
{
    if (*glob != '*')
        return *glob && *path
                   ? (*glob == *path || (*glob == '?' && *path != '/')) && by_definition(glob + 1, path + 1)
                   : *glob == *path;
    size_t stars = strspn(glob, "*");
    return by_definition(glob + stars, path) ||
           (*path && (stars > 1 || *path != '/') && by_definition(glob, path + 1));
}

static void fill(char *text, uint64_t bits, const char *alphabet)
{
    for (size_t left = bits % 9; left; left--) {
        bits = mh_hash(bits);
        *text++ = alphabet[bits % strlen(alphabet)];
    }
    *text = '\0';
}

static void test_agrees_with_the_definition(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100000; seed++) {
        char glob[9];
        char path[9];
        fill(glob, mh_hash(seed), "ab/**?");
        fill(path, mh_hash(~seed), "aab/");
        if (matches(glob, path) != by_definition(glob, path))
            fail_msg("\"%s\" against \"%s\"", glob, path);
    }
}

static void test_start_of_a_path_tells_whether_to_look_below(void **state)
{
    (void)state;
    assert_true(mh_glob_may_start_with("a/b/c", "a/b/"));
    assert_true(mh_glob_may_start_with("a/*/c", "a/x/"));
    assert_true(mh_glob_may_start_with("a/**", "a/x/y/"));
    assert_false(mh_glob_may_start_with("a/b", "a/b/"));
    assert_false(mh_glob_may_start_with("a/*", "a/x/"));
    assert_false(mh_glob_may_start_with("ab/*", "a/"));
}

static void test_many_stars_do_not_backtrack(void **state)
{
    (void)state;
    char glob[2002] = "";
    char path[4001] = "";
    for (size_t i = 0; i < 2000; i++)
        glob[i] = "*a"[i % 2];
    memset(path, 'a', sizeof(path) - 1);
    assert_true(matches(glob, path));
    glob[2000] = 'b';
    assert_false(matches(glob, path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wildcards),
        cmocka_unit_test(test_backslashes_and_brackets_are_literal),
        cmocka_unit_test(test_agrees_with_the_definition),
        cmocka_unit_test(test_start_of_a_path_tells_whether_to_look_below),
        cmocka_unit_test(test_many_stars_do_not_backtrack),
    };
    return cmocka_run_group_tests_name("glob", tests, NULL, NULL);
}
