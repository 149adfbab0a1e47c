/* Runs each target on its seeds, without libFuzzer. */
#include "fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 60

static void replay(const struct target *target, const char *path)
{
    static char bytes[64 * MH_KIB];
    MH_AUTO(mh_close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(fd, bytes, sizeof(bytes));
    REQUIRE(length >= 0 && (size_t)length < sizeof(bytes));
    run_target(target, bytes, (size_t)length);
}

static bool survives(const struct target *target, char *const *paths, size_t count)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        for (size_t i = 0; i < count; i++)
            replay(target, paths[i]);
        exit(0);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool check(const struct target *target, const char *folder)
{
    MH_AUTO(mh_freep) char *pattern = mh_format("%s/%s/*", folder, target->name);
    MH_AUTO(globfree) glob_t seeds = { 0 };
    if (glob(pattern, 0, NULL, &seeds) != 0) {
        printf("there is no %s\n", pattern);
        return false;
    }
    if (survives(target, seeds.gl_pathv, seeds.gl_pathc))
        return true;
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        if (!survives(target, &seeds.gl_pathv[i], 1))
            printf("the input was %s\n", seeds.gl_pathv[i]);
    return false;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("Usage: replay FOLDER\n", stderr);
        return 2;
    }
    bool failed = false;
    for (const struct target *const *list = target_lists; *list; list++)
        for (const struct target *target = *list; target->name; target++) {
            bool passed = check(target, argv[1]);
            printf("%s seeds-%s\n", passed ? "PASS" : "FAIL", target->name);
            failed |= !passed;
        }
    return failed;
}
