#include "memherd/daemon/figures.h"
#include "memherd/base/json.h"

static void set_usage(const struct mh_group *group, const struct mh_usage *usage, struct json_object *object)
{
    bool knows_cold = group->is_measured && group->watched_usec >= group->settings.cold_after_usec;
    mh_json_set_u64(object, "resident_bytes", usage->resident_bytes);
    mh_json_set_figure(object, "hot_bytes", group->is_measured, usage->hot_bytes);
    mh_json_set_figure(object, "cold_bytes", knows_cold, usage->cold_bytes);
}

void mh_figures_of_group(const struct mh_model *model, const struct mh_group *group,
                         struct json_object *object)
{
    mh_json_set_text(object, "cold_source", mh_source_name(group->source));
    set_usage(group, &group->total, object);
    mh_json_set_figure(object, "swapped_bytes", group->has_counters, group->counters.swapped_bytes);
    mh_json_set_double(object, "locality", mh_group_locality(group, &model->topology));

    struct json_object *nodes = mh_json_set_array(object, "nodes");
    for (int node = 0; node < model->topology.count; node++) {
        struct json_object *entry = mh_json_append_object(nodes);
        mh_json_set_int(entry, "id", model->topology.nodes[node].id);
        set_usage(group, &group->nodes[node], entry);
    }
}
