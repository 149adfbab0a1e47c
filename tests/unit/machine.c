#include "machine.h"
#include "memherd/base/buffer.h"

static void write_node_file(struct tree *tree, int node, const char *name, char *text)
{
    MH_AUTO(mh_freep) char *path = mh_format(NODE_FOLDER "/node%d/%s", node, name);
    tree_write(tree, path, "%s\n", text);
    mh_freep(&text);
}

void machine_write(struct tree *tree, int node_count)
{
    tree_write(tree, NODE_FOLDER "/online", "0-%d\n", node_count - 1);
    tree_write(tree, "sys/devices/system/cpu/online", "0-%d\n", 4 * node_count - 1);
    for (int n = 0; n < node_count; n++) {
        struct mh_buffer distances;
        FILE *out = mh_buffer_start(&distances);
        for (int other = 0; other < node_count; other++)
            fprintf(out, "%d ", other == n ? 10 : other / 2 == n / 2 ? 12 : 32);
        write_node_file(tree, n, "distance", mh_buffer_finish(&distances));
        write_node_file(tree, n, "cpulist", mh_format("%d-%d", 4 * n, 4 * n + 3));
        write_node_file(tree, n, "meminfo",
                        mh_format("Node %d MemTotal: 16777216 kB\nNode %d MemFree: 16777216 kB", n, n));
    }
}
