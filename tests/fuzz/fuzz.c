#include "fuzz.h"
#include "memherd/base/buffer.h"

#include <getopt.h>
#include <locale.h>
#include <unistd.h>
#include <wchar.h>

const struct target *const target_lists[] = { base_targets, config_targets, kernel_targets, state_targets,
                                              NULL };

static struct tree *folder;

void run_target(const struct target *target, const void *bytes, size_t length)
{
    static bool has_locale;
    if (!has_locale)
        has_locale = setlocale(LC_CTYPE, "C.UTF-8");
    REQUIRE(has_locale);
    MH_AUTO(mh_freep) char *text = mh_alloc(length + 1, 1);
    target->run(&(struct input){ memcpy(text, bytes, length), length });
}

void property_failed(const char *property, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: this does not hold: %s\n", file, line, property);
    tree_freep(&folder);
    abort();
}

char *next_part(struct input *input)
{
    return strsep(&input->text, "\f");
}

static void remove_scratch(void)
{
    tree_freep(&folder);
}

struct tree *scratch(void)
{
    if (!folder) {
        folder = tree_new();
        REQUIRE(setenv("MEMHERD_RUNDIR", folder->path, true) == 0 && atexit(remove_scratch) == 0);
    }
    return folder;
}

void put_file(const char *name, const char *text)
{
    /* ext4 would flush a file that is cut to nothing and written again. */
    unlinkat(scratch()->root.fd, name, 0);
    if (text)
        tree_write_bytes(scratch(), name, text, strlen(text));
}

bool is_safe_to_show(const char *text, bool may_have_lines)
{
    for (size_t left = strlen(text), step; left; text += step, left -= step) {
        wchar_t c = 0;
        step = mbrtowc(&c, text, left, &(mbstate_t){ 0 });
        bool is_control = (c < ' ' && !(c == '\n' && may_have_lines)) || (c >= 0x7f && c < 0xa0);
        bool steers = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
        if (step > left || c > 0x10ffff || is_control || steers)
            return false;
    }
    return true;
}

int run_command(int (*command)(int, char **), const char *const *arguments, char **out)
{
    char *argv[8] = { 0 };
    int argc = 0;
    for (; arguments[argc]; argc++)
        argv[argc] = (char *)arguments[argc];

    FILE *real_out = stdout;
    FILE *real_err = stderr;
    struct mh_buffer output;
    struct mh_buffer messages;
    stdout = mh_buffer_start(&output);
    stderr = mh_buffer_start(&messages);
    optind = 0;
    int status = command(argc, argv);
    stdout = real_out;
    stderr = real_err;

    *out = mh_buffer_finish(&output);
    MH_AUTO(mh_freep) char *err = mh_buffer_finish(&messages);
    REQUIRE(is_safe_to_show(*out, true) && is_safe_to_show(err, true));
    REQUIRE(status == 0 || *err);
    return status;
}
