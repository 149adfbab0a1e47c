/* Runs the built program, which the environment variable MEMHERD names. */
#pragma once
#include "tree.h"

struct outcome {
    int status;
    char *out;
    char *err;
};

struct invocation {
    const char *name;        /* argv[0]; NULL for "memherd" */
    const char *stdout_path; /* NULL to capture it */
    const char *variable;    /* one more for its environment, or NULL */
    const char *arguments[8];
};

/* It runs in the tree, with the tree's "run" as its run folder. The outcome belongs to the tree. */
struct outcome program_run(struct tree *tree, const struct invocation *invocation);
#define RUN(tree, ...) program_run((tree), &(struct invocation){ .arguments = { __VA_ARGS__ } })
