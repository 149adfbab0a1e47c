#include "program.h"
#include "testing.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_CPU_SECONDS 10

static char *collect(struct tree *tree, const char *name)
{
    char *text = NULL;
    assert_int_equal(mh_read_text(tree->root.fd, name, &text), 0);
    MH_PUSH(tree->lent, text);
    return text;
}

struct outcome program_run(struct tree *tree, const struct invocation *invocation)
{
    const char *program = getenv("MEMHERD");
    if (!program) {
        fail_msg("MEMHERD must hold the absolute path of the program; `make check` sets it");
        abort();
    }
    const char *argv[MH_COUNT(invocation->arguments) + 2] = { invocation->name ? invocation->name
                                                                               : "memherd" };
    memcpy(argv + 1, invocation->arguments, sizeof(invocation->arguments));
    MH_AUTO(mh_freep) char *rundir = mh_format("MEMHERD_RUNDIR=%s/run", tree->path);
    char *environment[] = { rundir, (char *)invocation->variable, NULL };

    tree_write(tree, ".out", "%s", "");
    tree_write(tree, ".err", "%s", "");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, tree->path);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO,
                                     invocation->stdout_path ? invocation->stdout_path : ".out", O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, ".err", O_WRONLY, 0);
    pid_t pid;
    assert_int_equal(posix_spawn(&pid, program, &actions, NULL, (char **)argv, environment), 0);
    posix_spawn_file_actions_destroy(&actions);

    /* One that spins fails the test, and does not hold it up for ever. */
    prlimit(pid, RLIMIT_CPU, &(struct rlimit){ MOST_CPU_SECONDS, MOST_CPU_SECONDS }, NULL);
    prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){ 16 * MH_MIB, 16 * MH_MIB }, NULL);

    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    struct outcome outcome = { WEXITSTATUS(status), collect(tree, ".out"), collect(tree, ".err") };
    /* A sanitizer also exits with 1. */
    if (!WIFEXITED(status) || strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error"))
        fail_msg("the program crashed: %s", outcome.err);
    return outcome;
}
