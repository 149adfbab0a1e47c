/* Targets for the parsers in src/base. */
#include "fuzz.h"
#include "memherd/base/glob.h"
#include "memherd/base/json.h"
#include "memherd/base/qemu.h"
#include "memherd/base/text.h"
#include "memherd/base/units.h"

#include <errno.h>
#include <math.h>

#define UNTOUCHED 77

static void check_unit(const char *text, int (*parse)(const char *, uint64_t *), char *(*format)(uint64_t))
{
    uint64_t value = UNTOUCHED;
    int r = parse(text, &value);
    REQUIRE(r == 0 || ((r == -EINVAL || r == -ERANGE || r == -ENODATA) && value == UNTOUCHED));
    REQUIRE(r < 0 || !strpbrk(text, "+-,"));
    MH_AUTO(mh_freep) char *written = format(value);
    uint64_t again = 0;
    REQUIRE(parse(written, &again) == 0 && again == value);
}

static void fuzz_units(struct input *input)
{
    check_unit(input->text, mh_parse_size, mh_format_size_exact);
    check_unit(input->text, mh_parse_duration, mh_format_duration);

    double pct = UNTOUCHED;
    REQUIRE(mh_parse_percent(input->text, &pct) == 0 || pct == UNTOUCHED);
    REQUIRE(pct >= 0 && pct <= 100);
    MH_AUTO(mh_freep) char *written = mh_format_percent(pct);
    double again = -1;
    REQUIRE(mh_parse_percent(written, &again) == 0 && again == pct);
}

static void fuzz_idset(struct input *input)
{
    struct mh_idset set = { 0 };
    int r = mh_idset_parse(input->text, &set);
    REQUIRE(r == 0 || ((r == -EINVAL || r == -ERANGE) && mh_idset_is_empty(&set)));
    for (char *at = input->text; r == 0 && (at = strpbrk(at, "0123456789"));) {
        unsigned long id = strtoul(at, &at, 10);
        REQUIRE(id < MH_MAX_CPUS && mh_idset_has(&set, (int)id));
    }
    MH_AUTO(mh_freep) char *written = mh_idset_format(&set);
    struct mh_idset again;
    REQUIRE(strlen(written) <= input->length);
    REQUIRE(mh_idset_parse(written, &again) == 0 && mh_idset_equal(&set, &again));
}

/* The textbook's table, from the ends of both. rest[j] says that the rest of the glob matches from path[j].
 */
static bool matches_by_table(const char *glob, const char *path)
{
    size_t length = strlen(path);
    MH_AUTO(mh_freep) bool *rest = MH_NEW(bool, length + 1);
    rest[length] = true;
    for (size_t i = strlen(glob); i--;) {
        if (glob[i] == '*') {
            for (size_t j = length; j--;)
                rest[j] |= rest[j + 1] && (path[j] != '/' || glob[i + 1] == '*');
            continue;
        }
        for (size_t j = 0; j < length; j++) {
            int step = glob[i] == '?' ? mblen(path + j, length - j) : 1;
            rest[j] = step > 0 && (glob[i] == '?' ? path[j] != '/' : path[j] == glob[i]) && rest[j + step];
        }
        rest[length] = false;
    }
    return rest[0];
}

/* Parts: a glob and a path. */
static void fuzz_glob(struct input *input)
{
    const char *glob = next_part(input);
    const char *path = input->text ? input->text : glob;
    size_t length = strlen(path);
    /* With no NUL after it, ASan sees a read past the length. */
    MH_AUTO(mh_freep) char *bare = memmove(mh_alloc(length, 1), path, length);
    bool matches = mh_glob_match(glob, bare, length);
    if (strlen(glob) + length < 512 && is_safe_to_show(glob, true) && is_safe_to_show(path, true))
        REQUIRE(matches == matches_by_table(glob, path));
    REQUIRE(mh_glob_match("**", bare, length));
    REQUIRE(mh_glob_match("*", bare, length) == !strchr(path, '/'));
}

static void fuzz_text(struct input *input)
{
    MH_AUTO(mh_freep) char *printable = mh_text_printable(input->text);
    REQUIRE(is_safe_to_show(printable, false));
    REQUIRE(is_safe_to_show(input->text, false) == !strcmp(printable, input->text));

    /* No value can forge a field, or swallow the next. */
    MH_AUTO(mh_freep) char *value = mh_text_field(input->text);
    MH_AUTO(mh_freep) char *line = mh_format("a=%s b=1", value);
    const char *rest = line;
    MH_AUTO(mh_freep) char *first = mh_text_next_field(&rest);
    MH_AUTO(mh_freep) char *second = mh_text_next_field(&rest);
    REQUIRE(is_safe_to_show(value, false));
    REQUIRE(first && !strcmp(first + strlen("a="), printable));
    REQUIRE(second && !strcmp(second, "b=1") && !*rest);

    rest = input->text;
    for (char *field; (field = mh_text_next_field(&rest)); free(field))
        REQUIRE(strchr(field, '=') && rest <= input->text + input->length);
}

static void fuzz_json(struct input *input)
{
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_parse(input->text);
    uint64_t whole = 0;
    double real = 0;
    bool is_whole = mh_json_get_u64(json, "a", &whole);
    bool is_real = mh_json_get_double(json, "a", &real);
    REQUIRE(isfinite(real));
    REQUIRE(!is_whole || (is_real && real == (double)whole));
    REQUIRE(is_real + mh_json_get_bool(json, "a") + !!mh_json_get_text(json, "a") +
                !!mh_json_get_array(json, "a") <=
            1);
    REQUIRE(!mh_json_at(mh_json_get(json, "a"), mh_json_length(mh_json_get(json, "a"))));

    MH_AUTO(mh_json_freep) struct json_object *made = mh_json_new();
    mh_json_set_text(made, "text", input->text);
    mh_json_set_u64(made, "whole", whole);
    MH_AUTO(mh_freep) char *written = mh_json_format(made);
    MH_AUTO(mh_json_freep) struct json_object *again = mh_json_parse(written);
    MH_AUTO(mh_freep) char *printable = mh_text_printable(input->text);
    REQUIRE(again && is_safe_to_show(written, true) && !strchr(written, '\n')[1]);
    REQUIRE(!strcmp(mh_json_text_of(again, "text"), printable) && mh_json_number_of(again, "whole") == whole);
}

/* One argument a line. */
static void fuzz_qemu(struct input *input)
{
    int index = mh_qemu_vcpu_index(input->text);
    REQUIRE(index >= -1 && index < MH_MAX_CPUS);

    MH_AUTO(mh_freep) char *cmdline = mh_alloc(input->length, 1);
    for (size_t i = 0; i < input->length; i++)
        if (input->text[i] != '\n')
            cmdline[i] = input->text[i];
    MH_AUTO(mh_qemu_clear) struct mh_qemu guest = { 0 };
    int r = mh_qemu_parse(cmdline, input->length, &guest);
    REQUIRE((r == -ENOEXEC) == !mh_qemu_is_qemu(cmdline, input->length));
    if (r < 0) {
        REQUIRE(!guest.vcpu_count && !guest.nodes.count && !guest.backends.count);
        return;
    }
    REQUIRE(guest.vcpu_count > 0 && guest.vcpu_count <= MH_MAX_CPUS);
    int last_id = -1;
    MH_EACH(node, guest.nodes) {
        REQUIRE(node->id > last_id && node->backend >= -1 && node->backend < (int)guest.backends.count);
        last_id = node->id;
    }
}

const struct target base_targets[] = {
    { "units", fuzz_units },
    { "idset", fuzz_idset },
    { "glob", fuzz_glob },
    { "text", fuzz_text },
    { "json", fuzz_json },
    { "qemu", fuzz_qemu },
    { 0 },
};
