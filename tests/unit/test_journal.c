#include "draw.h"
#include "memherd/act/journal.h"
#include "testing.h"

#include <errno.h>
#include <limits.h>

#define BOOT "5d1c0a52-7e0b-4c59-9f43-2b6f1a8e90d7"

/* Never edit this. After an upgrade, the new memherd has to undo what the old one left behind. */
static const char version_1[] =
    "{\"format\":\"memherd undo journal\",\"version\":1,\"boot_id\":\"" BOOT "\","
    "\"affinity\":[{\"cgroup_id\":4294967301,\"group_id\":77,\"old\":\"all\",\"new\":\"0-3,8\","
    "\"since_ticks\":123456,"
    "\"threads\":[{\"tid\":812,\"start_ticks\":900},{\"tid\":813,\"start_ticks\":901}]}],"
    "\"protection\":[{\"cgroup_id\":78,\"kind\":\"min\",\"old\":0,\"previous\":4096,\"new\":8589934592},"
    "{\"cgroup_id\":79,\"kind\":\"low\",\"old\":18446744073709551615,\"previous\":1,\"new\":2}],"
    "\"kernel_balancing\":{\"old\":3,\"new\":2}}\n";

static struct mh_journal parse(const char *text)
{
    struct mh_journal journal = { 0 };
    const char *cause = NULL;
    if (mh_journal_parse(text, BOOT, &journal, &cause) < 0)
        fail_msg("%s: %s", cause, text);
    return journal;
}

static void assert_refused(const char *text, int error, const char *part_of_cause)
{
    MH_AUTO(mh_journal_clear) struct mh_journal journal = { 0 };
    const char *cause = NULL;
    if (mh_journal_parse(text, BOOT, &journal, &cause) != error)
        fail_msg("this should give %d: %s", error, text);
    assert_contains(cause, part_of_cause);
    assert_true(mh_journal_is_empty(&journal));
}

static void assert_edit_refused(const char *from, const char *to, int error, const char *part_of_cause)
{
    const char *at = strstr(version_1, from);
    assert_non_null(at);
    MH_AUTO(mh_freep)
    char *text = mh_format("%.*s%s%s", (int)(at - version_1), version_1, to, at + strlen(from));
    assert_refused(text, error, part_of_cause);
}

static void assert_same_protection(const struct mh_protection_record *a, const struct mh_protection_record *b)
{
    assert_int_equal(a->cgroup_id, b->cgroup_id);
    assert_int_equal(a->kind, b->kind);
    assert_int_equal(a->old_bytes, b->old_bytes);
    assert_int_equal(a->previous_bytes, b->previous_bytes);
    assert_int_equal(a->new_bytes, b->new_bytes);
    assert_int_equal(a->floor_bytes, b->floor_bytes);
}

static void assert_same_affinity(const struct mh_affinity_record *a, const struct mh_affinity_record *b)
{
    assert_int_equal(a->cgroup_id, b->cgroup_id);
    assert_int_equal(a->group_id, b->group_id);
    assert_true(mh_idset_equal(a->old_mask, b->old_mask));
    assert_true(mh_idset_equal(a->new_mask, b->new_mask));
    assert_int_equal(a->since_ticks, b->since_ticks);
    assert_int_equal(a->threads.count, b->threads.count);
    for (size_t i = 0; i < MH_MIN(a->threads.count, b->threads.count); i++) {
        assert_int_equal(a->threads.items[i].tid, b->threads.items[i].tid);
        assert_int_equal(a->threads.items[i].start_ticks, b->threads.items[i].start_ticks);
    }
}

static void assert_same(const struct mh_journal *a, const struct mh_journal *b)
{
    assert_int_equal(a->affinities.count, b->affinities.count);
    for (size_t i = 0; i < MH_MIN(a->affinities.count, b->affinities.count); i++)
        assert_same_affinity(&a->affinities.items[i], &b->affinities.items[i]);
    assert_int_equal(a->protections.count, b->protections.count);
    for (size_t i = 0; i < MH_MIN(a->protections.count, b->protections.count); i++)
        assert_same_protection(&a->protections.items[i], &b->protections.items[i]);
    assert_int_equal(a->has_balancing, b->has_balancing);
    assert_int_equal(a->old_balancing, b->old_balancing);
    assert_int_equal(a->new_balancing, b->new_balancing);
}

static void test_version_1_stays_readable(void **state)
{
    (void)state;
    struct mh_affinity_record affinity = { .cgroup_id = 4294967301, .group_id = 77, .since_ticks = 123456 };
    struct mh_idset old_mask;
    struct mh_idset new_mask;
    mh_idset_fill(&old_mask);
    assert_int_equal(mh_idset_parse("0-3,8", &new_mask), 0);
    affinity.old_mask = &old_mask;
    affinity.new_mask = &new_mask;
    MH_PUSH(affinity.threads, (struct mh_task_id){ 812, 900 });
    MH_PUSH(affinity.threads, (struct mh_task_id){ 813, 901 });
    MH_AUTO(mh_journal_clear)
    struct mh_journal expected = { .has_balancing = true, .old_balancing = 3, .new_balancing = 2 };
    MH_PUSH(expected.affinities, affinity);
    MH_PUSH(expected.protections, (struct mh_protection_record){ 78, MH_MEMORY_MIN, 0, 4096, 8 * MH_GIB });
    MH_PUSH(expected.protections, (struct mh_protection_record){ 79, MH_MEMORY_LOW, UINT64_MAX, 1, 2 });

    MH_AUTO(mh_journal_clear) struct mh_journal journal = parse(version_1);
    assert_same(&journal, &expected);
}

static void test_a_units_part_is_read_and_written(void **state)
{
    (void)state;
    static const char text[] =
        "{\"format\":\"memherd undo journal\",\"version\":1,\"boot_id\":\"" BOOT "\",\"affinity\":[],"
        "\"protection\":[{\"cgroup_id\":78,\"kind\":\"min\",\"old\":0,\"previous\":1,\"new\":2,\"unit\":"
        "{\"name\":\"a\\\\x2db.service\",\"old\":5,\"previous\":6,\"new\":7,\"had_drop_in\":true}}]}\n";
    MH_AUTO(mh_journal_clear) struct mh_journal journal = parse(text);
    assert_int_equal(journal.protections.count, 1);
    MH_EACH(record, journal.protections) {
        assert_string_equal(record->unit.name, "a\\x2db.service");
        assert_true(record->unit.old_bytes == 5 && record->unit.new_bytes == 7 && record->unit.had_drop_in);
    }
    assert_formats(mh_journal_format(&journal, BOOT), text);
    assert_edit_refused("\"new\":8589934592", "\"new\":1,\"unit\":{\"name\":\"a\"}", -EBADMSG, "damaged");
}

/* Favours the values that a double or a signed integer would spoil. */
static uint64_t random_number(uint64_t *seed)
{
    static const uint64_t edges[] = { 0, (UINT64_C(1) << 53) + 1, UINT64_C(1) << 63, UINT64_MAX };
    return draw_below(seed, 2) ? edges[draw_below(seed, MH_COUNT(edges))] : draw_below(seed, UINT64_MAX);
}

static const struct mh_idset *random_mask(struct mh_journal *journal, uint64_t *seed)
{
    struct mh_idset mask = { 0 };
    for (uint64_t count = 1 + draw_below(seed, 20); count; count--)
        mh_idset_add(&mask, (int)draw_below(seed, MH_MAX_CPUS));
    if (!draw_below(seed, 4))
        mh_idset_fill(&mask);
    struct mh_idset last = { 0 };
    mh_idset_add(&last, MH_MAX_CPUS - 1);
    if (!draw_below(seed, 4) && mh_idset_count(&mask) > 1)
        mh_idset_subtract(&mask, &last);
    return mh_idpool_keep(&journal->masks, &mask);
}

static struct mh_journal random_journal(uint64_t *seed)
{
    struct mh_journal journal = { .has_balancing = draw_below(seed, 2) };
    if (journal.has_balancing) {
        journal.old_balancing = draw_below(seed, 4);
        journal.new_balancing = draw_below(seed, 4);
    }
    for (uint64_t count = draw_below(seed, 3); count; count--) {
        struct mh_affinity_record record = { .cgroup_id = random_number(seed) };
        record.group_id = random_number(seed);
        record.old_mask = random_mask(&journal, seed);
        record.new_mask = random_mask(&journal, seed);
        record.since_ticks = random_number(seed);
        for (uint64_t threads = draw_below(seed, 4); threads; threads--) {
            pid_t tid = 1 + (pid_t)draw_below(seed, INT_MAX);
            MH_PUSH(record.threads, (struct mh_task_id){ tid, random_number(seed) });
        }
        MH_PUSH(journal.affinities, record);
    }
    for (uint64_t count = draw_below(seed, 3); count; count--) {
        struct mh_protection_record record = { .cgroup_id = random_number(seed) };
        record.kind = draw_below(seed, 2) ? MH_MEMORY_MIN : MH_MEMORY_LOW;
        record.old_bytes = random_number(seed);
        record.previous_bytes = random_number(seed);
        record.new_bytes = random_number(seed);
        record.floor_bytes = random_number(seed);
        MH_PUSH(journal.protections, record);
    }
    return journal;
}

static void test_any_journal_survives_being_written_and_read(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 200; round++) {
        MH_AUTO(mh_journal_clear) struct mh_journal written = random_journal(&seed);
        MH_AUTO(mh_freep) char *text = mh_journal_format(&written, BOOT);
        MH_AUTO(mh_journal_clear) struct mh_journal journal = parse(text);
        assert_same(&journal, &written);
        assert_int_equal(mh_journal_is_empty(&journal),
                         written.affinities.count + written.protections.count + written.has_balancing == 0);
    }
}

static void test_journal_cut_anywhere_restores_nothing(void **state)
{
    (void)state;
    for (int length = 0; version_1 + length <= strrchr(version_1, '}'); length++) {
        MH_AUTO(mh_freep) char *text = mh_format("%.*s", length, version_1);
        assert_refused(text, -EBADMSG, "cut short");
    }
}

static void test_foreign_file_is_not_taken_for_a_journal(void **state)
{
    (void)state;
    static const char *const texts[] = { "812\n", "[daemon]\n", "\177ELF",        "null",
                                         "[]",    "{}",         "{\"version\":1}" };
    for (size_t i = 0; i < MH_COUNT(texts); i++)
        assert_refused(texts[i], -EBADMSG, "not a memherd journal");
    assert_edit_refused("memherd undo", "other undo", -EBADMSG, "not a memherd journal");
    assert_edit_refused("\"version\":1", "\"version\":0", -EBADMSG, "not a memherd journal");
    assert_edit_refused("\n", "\n{}", -EBADMSG, "not a memherd journal");
}

static void test_newer_version_is_not_guessed_at(void **state)
{
    (void)state;
    MH_AUTO(mh_freep) char *newer = mh_format("\"version\":%d", MH_JOURNAL_VERSION + 1);
    assert_edit_refused("\"version\":1", newer, -EPROTONOSUPPORT, "newer memherd");
}

static void test_journal_of_another_boot_restores_nothing(void **state)
{
    (void)state;
    assert_edit_refused("5d1c0a52", "5d1c0a53", -ESTALE, "another boot");
    assert_edit_refused(BOOT, "", -ESTALE, "another boot");
}

static void test_one_damaged_record_refuses_the_whole_journal(void **state)
{
    (void)state;
    static const char *const keys[] = { "boot_id",    "affinity",    "cgroup_id", "group_id", "old",
                                        "new",        "since_ticks", "threads",   "tid",      "start_ticks",
                                        "protection", "kind",        "previous" };
    /* To the kernel, a tid of 0 would mean memherd itself. */
    static const char *const edits[][2] = {
        { ":812", ":0" },
        { ":812", ":-812" },
        { ":812", ":4294968108" },
        { "0-3,8", "" },
        { "0-3,8", "3-0" },
        { "0-3,8", "8192" },
        { "\"low\"", "\"high\"" },
        { ":4096", ":\"4096\"" },
        { ":4096", ":4096.5" },
        { "\"old\":3,", "" },
        { "\"threads\":", "\"threads\":5,\"x\":" },
        { "\"affinity\":", "\"affinity\":5,\"x\":" },
    };
    for (size_t i = 0; i < MH_COUNT(keys); i++)
        assert_edit_refused(keys[i], "unknown", -EBADMSG, "damaged");
    for (size_t i = 0; i < MH_COUNT(edits); i++)
        assert_edit_refused(edits[i][0], edits[i][1], -EBADMSG, "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_version_1_stays_readable),
        cmocka_unit_test(test_a_units_part_is_read_and_written),
        cmocka_unit_test(test_any_journal_survives_being_written_and_read),
        cmocka_unit_test(test_journal_cut_anywhere_restores_nothing),
        cmocka_unit_test(test_foreign_file_is_not_taken_for_a_journal),
        cmocka_unit_test(test_newer_version_is_not_guessed_at),
        cmocka_unit_test(test_journal_of_another_boot_restores_nothing),
        cmocka_unit_test(test_one_damaged_record_refuses_the_whole_journal),
    };
    return cmocka_run_group_tests_name("journal", tests, NULL, NULL);
}
