#include "memherd/base/units.h"
#include "memherd/base/util.h"
#include "testing.h"

#include <errno.h>

struct example {
    const char *text;
    uint64_t value;
    int result;
};

static void check(int (*parse)(const char *, uint64_t *), const struct example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        int r = parse(examples[i].text, &value);
        if (r != examples[i].result || value != examples[i].value)
            fail_msg("\"%s\" gave %d and %llu", examples[i].text, r, (unsigned long long)value);
    }
}

static void test_sizes(void **state)
{
    (void)state;
    static const struct example examples[] = {
        { "0", 0, 0 },
        { "4096", 4096, 0 },
        { "512M", 512 * MH_MIB, 0 },
        { "512 MiB", 512 * MH_MIB, 0 },
        { "512mb", 512 * MH_MIB, 0 },
        { "1.5G", 1536 * MH_MIB, 0 },
        { ".25k", 256, 0 },
        { "18446744073709551615", UINT64_MAX, 0 },
        { "18446744073709551616", 0, -ERANGE },
        { "16384P", 0, -ERANGE },
        { "1.5", 0, -ENODATA },
        { "", 0, -EINVAL },
        { "-1M", 0, -EINVAL },
        { "1,5G", 0, -EINVAL },
        { "1 024M", 0, -EINVAL },
        { "1e3", 0, -EINVAL },
        { "0x10", 0, -EINVAL },
        { "1G 5M", 0, -EINVAL },
    };
    check(mh_parse_size, examples, MH_COUNT(examples));
}

static void test_durations(void **state)
{
    (void)state;
    static const struct example examples[] = {
        { "0", 0, 0 },
        { "20ms", 20 * MH_MSEC, 0 },
        { "90S", 90 * MH_SEC, 0 },
        { "2 min", 120 * MH_SEC, 0 },
        { "2m", 120 * MH_SEC, 0 },
        { "1h30min", 5400 * MH_SEC, 0 },
        { "1 hour 30 minutes", 5400 * MH_SEC, 0 },
        { "1.5h", 5400 * MH_SEC, 0 },
        { "90", 0, -ENODATA },
        { "1h30", 0, -ENODATA },
        { "1 30s", 0, -EINVAL },
        { "1:30", 0, -EINVAL },
        { "s", 0, -EINVAL },
        { "213503982d 213503982d", 0, -ERANGE },
    };
    check(mh_parse_duration, examples, MH_COUNT(examples));
}

static void test_percentages(void **state)
{
    (void)state;
    double pct = 0;
    assert_int_equal(mh_parse_percent("0.1 %", &pct), 0);
    assert_true(pct == 0.1);
    assert_int_equal(mh_parse_percent("0.75", &pct), -ENODATA);
    assert_int_equal(mh_parse_percent("75", &pct), -ENODATA);
    assert_int_equal(mh_parse_percent("100.1%", &pct), -ERANGE);
    assert_int_equal(mh_parse_percent("nan%", &pct), -EINVAL);
    assert_true(pct == 0.1);
}

static void test_sizes_for_people(void **state)
{
    (void)state;
    assert_formats(mh_format_size(0), "0 B");
    assert_formats(mh_format_size(1229 * MH_MIB), "1.2 GiB");
    assert_formats(mh_format_size(320 * MH_MIB), "320 MiB");
    assert_formats(mh_format_size(MH_GIB - 1), "1.0 GiB");
    assert_formats(mh_format_size(UINT64_MAX), "16.0 EiB");
}

static void test_exact_forms_read_back(void **state)
{
    (void)state;
    assert_formats(mh_format_size_exact(1536 * MH_MIB), "1536M");
    assert_formats(mh_format_duration(5400 * MH_SEC), "1h30min");
    assert_formats(mh_format_percent(100), "100%");
    for (uint64_t seed = 0; seed < 2000; seed++) {
        uint64_t value = mh_hash(seed) >> seed % 64 << seed % 37;
        double pct = (double)(mh_hash(seed) % 100000001) / 1e6;
        MH_AUTO(mh_freep) char *size = mh_format_size_exact(value);
        MH_AUTO(mh_freep) char *duration = mh_format_duration(value);
        MH_AUTO(mh_freep) char *percent = mh_format_percent(pct);
        check(mh_parse_size, &(struct example){ size, value, 0 }, 1);
        check(mh_parse_duration, &(struct example){ duration, value, 0 }, 1);
        double read_pct = -1;
        assert_int_equal(mh_parse_percent(percent, &read_pct), 0);
        assert_true(read_pct == pct);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_durations),
        cmocka_unit_test(test_percentages),
        cmocka_unit_test(test_sizes_for_people),
        cmocka_unit_test(test_exact_forms_read_back),
    };
    return cmocka_run_group_tests_name("units", tests, NULL, NULL);
}
