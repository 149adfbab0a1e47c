/* A temporary folder of files, for tests. Whatever goes wrong in here fails the test. */
#pragma once
#include "memherd/kernel/file.h"

struct tree {
    char *path;
    struct mh_root root;
    MH_ARRAY(char *) lent; /* text that is freed with the tree */
};

struct tree *tree_new(void);
/* Removes the folder and all that is in it. */
void tree_free(struct tree *tree);
void tree_freep(struct tree **tree);

/* cmocka fixtures that keep a new tree in *state. */
int tree_setup(void **state);
int tree_teardown(void **state);
#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, tree_setup, tree_teardown)

/* Names are relative to the tree. Missing parent folders are made. */
void tree_write(struct tree *tree, const char *name, const char *format, ...) MH_PRINTF(3);
void tree_write_bytes(struct tree *tree, const char *name, const void *bytes, size_t length);
void tree_mkdir(struct tree *tree, const char *name);
void tree_remove(struct tree *tree, const char *name);

/* The absolute path of a name. It belongs to the tree. */
const char *tree_path(struct tree *tree, const char *name);
