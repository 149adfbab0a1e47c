#include "configs.h"
#include "testing.h"

struct mh_config *config_load(struct tree *tree, const char *text)
{
    if (text)
        tree_write(tree, "memherd.conf", "%s", text);
    struct mh_config *config = NULL;
    char *error = NULL;
    if (mh_config_load(tree_path(tree, "memherd.conf"), &config, &error) < 0)
        fail_msg("%s", error);
    return config;
}

void config_freep(struct mh_config **config)
{
    mh_config_free(MH_TAKE(*config));
}

const char *config_verdict(const struct mh_config *config, const char *cgroup, const char *attribute)
{
    struct mh_match match = mh_config_match(config, cgroup, attribute);
    return match.kind == MH_MATCH_MANAGED ? match.section : match.kind == MH_MATCH_OPTED_OUT ? "out" : "none";
}
