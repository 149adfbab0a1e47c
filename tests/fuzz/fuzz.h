/* Fuzz targets. Each feeds one input to a parser, and aborts if a property of the result does not hold. */
#pragma once
#include "../unit/tree.h"

#include <stdlib.h>
#include <string.h>

/* The text has a NUL after `length` bytes, and the target may cut it up. */
struct input {
    char *text;
    size_t length;
};

struct target {
    const char *name; /* also that of its folder in seeds/ */
    void (*run)(struct input *input);
};

/* Each list ends in an empty entry, and the list of lists in NULL. */
extern const struct target base_targets[], config_targets[], kernel_targets[], state_targets[];
extern const struct target *const target_lists[];

void run_target(const struct target *target, const void *bytes, size_t length);

_Noreturn void property_failed(const char *property, const char *file, int line);
#define REQUIRE(property) ((property) ? (void)0 : property_failed(#property, __FILE__, __LINE__))

/* Form feeds divide an input into parts. The text of the next one, or NULL after the last. */
char *next_part(struct input *input);

/* One folder for the whole process. So that no input depends on the one before, a target puts the same
 * files there each time. NULL for `text` removes the file. */
struct tree *scratch(void);
void put_file(const char *name, const char *text);

/* Judged by the C library's decoder, and not by base/text.h. */
bool is_safe_to_show(const char *text, bool may_have_lines);

/* Runs a command in this process, and returns its exit code. The caller frees *out. */
int run_command(int (*command)(int, char **), const char *const *arguments, char **out);
