#include "tree.h"
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct tree *tree_new(void)
{
    const char *parent = getenv("TMPDIR");
    struct tree *tree = MH_NEW(struct tree, 1);
    tree->path = mh_format("%s/memherd-test-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    assert_non_null(mkdtemp(tree->path));
    assert_int_equal(mh_root_open(tree->path, &tree->root), 0);
    return tree;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void tree_remove(struct tree *tree, const char *name)
{
    assert_int_equal(nftw(tree_path(tree, name), remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    tree_remove(tree, "");
    mh_root_close(&tree->root);
    MH_EACH(path, tree->lent)
        free(*path);
    MH_CLEAR(tree->lent);
    free(tree->path);
    free(tree);
}

void tree_freep(struct tree **tree)
{
    tree_free(MH_TAKE(*tree));
}

int tree_setup(void **state)
{
    *state = tree_new();
    return 0;
}

int tree_teardown(void **state)
{
    tree_free(*state);
    return 0;
}

const char *tree_path(struct tree *tree, const char *name)
{
    MH_PUSH(tree->lent, mh_format("%s/%s", tree->path, name));
    return *MH_LAST(tree->lent);
}

static void make_parents(struct tree *tree, const char *name)
{
    MH_AUTO(mh_freep) char *parent = mh_strdup(name);
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        assert_true(mkdirat(tree->root.fd, parent, 0755) == 0 || errno == EEXIST);
        *slash = '/';
    }
}

void tree_mkdir(struct tree *tree, const char *name)
{
    MH_AUTO(mh_freep) char *inside = mh_format("%s/", name);
    make_parents(tree, inside);
}

void tree_write_bytes(struct tree *tree, const char *name, const void *bytes, size_t length)
{
    make_parents(tree, name);
    MH_AUTO(mh_close_fd) int fd = openat(tree->root.fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    assert_true(fd >= 0);
    assert_int_equal(write(fd, bytes, length), length);
}

void tree_write(struct tree *tree, const char *name, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    assert_true(length >= 0);
    tree_write_bytes(tree, name, text, (size_t)length);
    free(text);
}
