/* Id sets, printable text, token buckets and partitions. */
#include "draw.h"
#include "memherd/base/bucket.h"
#include "memherd/base/idset.h"
#include "memherd/base/partition.h"
#include "memherd/base/text.h"
#include "testing.h"

#include <errno.h>

static struct mh_idset ids(const char *list)
{
    struct mh_idset set = { 0 };
    assert_int_equal(mh_idset_parse(list, &set), 0);
    return set;
}

static void test_lists_come_back_in_the_kernels_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "", "" },           { "\n", "" },         { "0\n", "0" },         { "0,1", "0-1" },
        { "8,0-3", "0-3,8" }, { "2-5,4-9", "2-9" }, { "63,64", "63-64" },   { "7-7", "7" },
        { "010", "10" },      { "8191", "8191" },   { "0-8191", "0-8191" }, { " 0,252-255 \n", "0,252-255" },
    };
    for (size_t i = 0; i < MH_COUNT(cases); i++) {
        struct mh_idset set = ids(cases[i][0]);
        assert_formats(mh_idset_format(&set), cases[i][1]);
    }
}

static void test_bad_list_leaves_the_set_alone(void **state)
{
    (void)state;
    static const char *const malformed[] = { "x",    "-1",    "1-",  "3-1", "1,", ",1",
                                             "1,,2", "1-2-3", "1 2", "0x1", "+1" };
    static const char *const too_high[] = { "8192", "0-8192", "4294967296", "99999999999999999999999" };
    struct mh_idset set = ids("5");
    for (size_t i = 0; i < MH_COUNT(malformed); i++)
        assert_int_equal(mh_idset_parse(malformed[i], &set), -EINVAL);
    for (size_t i = 0; i < MH_COUNT(too_high); i++)
        assert_int_equal(mh_idset_parse(too_high[i], &set), -ERANGE);
    assert_formats(mh_idset_format(&set), "5");
}

static void test_ids_out_of_range_are_in_no_set(void **state)
{
    (void)state;
    struct mh_idset set = { 0 };
    mh_idset_add(&set, -1);
    mh_idset_add(&set, MH_MAX_CPUS);
    assert_true(mh_idset_is_empty(&set));

    mh_idset_fill(&set);
    assert_int_equal(mh_idset_count(&set), MH_MAX_CPUS);
    assert_false(mh_idset_has(&set, -1));
    assert_false(mh_idset_has(&set, MH_MAX_CPUS));
    assert_int_equal(mh_idset_next(&set, MH_MAX_CPUS), -1);
}

static void test_sets_combine_across_words(void **state)
{
    (void)state;
    const struct mh_idset a = ids("0,60-70,8191");
    const struct mh_idset b = ids("64-130,8191");
    struct mh_idset both = a;
    struct mh_idset either = a;
    struct mh_idset rest = a;
    mh_idset_and(&both, &b);
    mh_idset_or(&either, &b);
    mh_idset_subtract(&rest, &b);
    assert_formats(mh_idset_format(&both), "64-70,8191");
    assert_formats(mh_idset_format(&either), "0,60-130,8191");
    assert_formats(mh_idset_format(&rest), "0,60-63");
    assert_true(mh_idset_overlap(&a, &b));
    assert_false(mh_idset_overlap(&rest, &b));
    assert_true(mh_idset_covers(&either, &b));

    assert_false(mh_idset_covers(&a, &b));
    assert_false(mh_idset_equal(&a, &b));
}

static void test_any_set_survives_its_list_form(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint64_t widest_gap = 1; widest_gap <= MH_MAX_CPUS; widest_gap *= 2) {
        struct mh_idset set = { 0 };
        int added[MH_MAX_CPUS] = { 0 };
        int count = 0;
        for (int id = (int)draw_below(&seed, 9); id < MH_MAX_CPUS;
             id += 1 + (int)draw_below(&seed, widest_gap)) {
            mh_idset_add(&set, id);
            added[count++] = id;
        }
        MH_AUTO(mh_freep) char *list = mh_idset_format(&set);
        struct mh_idset parsed = ids(list);
        assert_true(mh_idset_equal(&parsed, &set));
        assert_int_equal(mh_idset_count(&parsed), count);
        int seen = 0;
        MH_EACH_ID(id, &parsed)
            assert_int_equal(id, added[seen++]);
        assert_int_equal(seen, count);
    }
}

static void test_harmless_names_are_shown_as_they_are(void **state)
{
    (void)state;
    static const char *const names[] = { "", "a\\x2db \"c\".slice", "größe", "内存", "\xf4\x8f\xbf\xbf" };
    for (size_t i = 0; i < MH_COUNT(names); i++)
        assert_formats(mh_text_printable(names[i]), names[i]);
}

static void test_controls_and_broken_utf8_are_escaped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "a\n\t\x1b[2J\x7f", "a\\x0a\\x09\\x1b[2J\\x7f" },
        { "\xc2\x9b", "\\xc2\\x9b" },                   /* the one-character form of ESC [ */
        { "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },          /* line separator */
        { "\xc0\xaf", "\\xc0\\xaf" },                   /* an overlong slash */
        { "\xe0\x83\xa9", "\\xe0\\x83\\xa9" },          /* an overlong letter */
        { "\xed\xa0\x80", "\\xed\\xa0\\x80" },          /* a surrogate */
        { "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* past U+10FFFF */
        { "x\xe5\x86", "x\\xe5\\x86" },                 /* cut short, as a task's name may be */
        { "\x80z\xff", "\\x80z\\xff" },
    };
    for (size_t i = 0; i < MH_COUNT(cases); i++)
        assert_formats(mh_text_printable(cases[i][0]), cases[i][1]);

    static const char right_to_left_override[] = { '\xe2', '\x80', '\xae', 0 };
    static const char right_to_left_isolate[] = { '\xe2', '\x81', '\xa7', 0 };
    assert_formats(mh_text_printable(right_to_left_override), "\\xe2\\x80\\xae");
    assert_formats(mh_text_printable(right_to_left_isolate), "\\xe2\\x81\\xa7");
}

static void test_name_cannot_forge_a_log_field(void **state)
{
    (void)state;
    assert_formats(mh_text_field("a\\x2db.slice"), "a\\x2db.slice");
    assert_formats(mh_text_field(""), "\"\"");
    assert_formats(mh_text_field("a b"), "\"a b\"");
    assert_formats(mh_text_field("pid=1"), "\"pid=1\"");
    assert_formats(mh_text_field("a\\\"\n"), "\"a\\\\\\\"\\x0a\"");
}

static void test_log_fields_read_back(void **state)
{
    (void)state;
    static const char *const names[] = {
        "", "a\\x2db", "a b\\", "\" pid=1 x=\"", "\\\"", "a\\", "\x1b \xff"
    };
    for (size_t i = 0; i < MH_COUNT(names); i++) {
        MH_AUTO(mh_freep) char *field = mh_text_field(names[i]);
        MH_AUTO(mh_freep) char *line = mh_format(" cgroup=%s pid=7", field);
        MH_AUTO(mh_freep) char *printable = mh_text_printable(names[i]);
        MH_AUTO(mh_freep) char *expected = mh_format("cgroup=%s", printable);
        const char *rest = line;
        assert_formats(mh_text_next_field(&rest), expected);
        assert_formats(mh_text_next_field(&rest), "pid=7");
        assert_null(mh_text_next_field(&rest));
    }
}

#define assert_amount(actual, expected) assert_float_equal((float)(actual), (expected), 0.001F)

static void test_bucket_starts_full_and_spills_above_its_cap(void **state)
{
    (void)state;
    struct mh_bucket bucket = { 0 };
    assert_amount(mh_bucket_fill(&bucket, 1000 * MH_SEC, 10, 50), 0);
    assert_amount(bucket.level, 50);
    bucket.level -= 15;
    assert_amount(mh_bucket_fill(&bucket, 1002 * MH_SEC, 10, 50), 5);
    assert_amount(bucket.level, 50);
    assert_amount(mh_bucket_fill(&bucket, 1002 * MH_SEC, 10, 20), 30);
    assert_amount(bucket.level, 20);
}

static void test_bucket_repays_debt_at_its_rate_however_often_it_is_filled(void **state)
{
    (void)state;
    struct mh_bucket bucket = { .level = -100, .filled_at_usec = MH_SEC };
    for (uint64_t now_usec = MH_SEC; now_usec <= 4 * MH_SEC; now_usec += MH_MSEC)
        mh_bucket_fill(&bucket, now_usec, 10, 50);
    assert_amount(bucket.level, -70);
}

static void test_lowest_member_stands_for_its_partition(void **state)
{
    (void)state;
    enum {
        COUNT = 60
    };
    MH_AUTO(mh_freep) size_t *parents = mh_partition_new(COUNT);
    size_t lowest[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        lowest[i] = i;
    uint64_t seed = 2;
    for (int round = 0; round < 100; round++) {
        size_t a = draw_below(&seed, COUNT);
        size_t b = draw_below(&seed, COUNT);
        mh_partition_join(parents, a, b);
        size_t kept = MH_MIN(lowest[a], lowest[b]);
        size_t lost = MH_MAX(lowest[a], lowest[b]);
        for (size_t i = 0; i < COUNT; i++) {
            lowest[i] = lowest[i] == lost ? kept : lowest[i];
            assert_int_equal(mh_partition_find(parents, i), lowest[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lists_come_back_in_the_kernels_form),
        cmocka_unit_test(test_bad_list_leaves_the_set_alone),
        cmocka_unit_test(test_ids_out_of_range_are_in_no_set),
        cmocka_unit_test(test_sets_combine_across_words),
        cmocka_unit_test(test_any_set_survives_its_list_form),
        cmocka_unit_test(test_harmless_names_are_shown_as_they_are),
        cmocka_unit_test(test_controls_and_broken_utf8_are_escaped),
        cmocka_unit_test(test_name_cannot_forge_a_log_field),
        cmocka_unit_test(test_log_fields_read_back),
        cmocka_unit_test(test_bucket_starts_full_and_spills_above_its_cap),
        cmocka_unit_test(test_bucket_repays_debt_at_its_rate_however_often_it_is_filled),
        cmocka_unit_test(test_lowest_member_stands_for_its_partition),
    };
    return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
