#include "guest.h"

#include <string.h>

/* The kernel hands out addresses from the top down, unless the stack is unlimited. The dynamic loader is
 * mapped first, so its place tells which. */
static bool grows_down(const struct mh_maps *maps, const struct mh_mapping *later)
{
    MH_EACH(mapping, maps->list)
        if (strstr(mapping->name, "/ld-") && mapping->is_executable)
            return mapping->start > later->start;
    return true;
}

static bool fits(const struct mh_mapping *mapping, const struct mh_qemu_backend *backend)
{
    if (mapping->end - mapping->start != backend->size_bytes || mapping->is_executable)
        return false;
    if (backend->mem_path)
        return mh_starts_with(mapping->name, backend->mem_path);
    return !mh_mapping_has_file(mapping) || strstr(mapping->name, "(deleted)");
}

static bool look_alike(const struct mh_qemu_backend *a, const struct mh_qemu_backend *b)
{
    if (a->size_bytes != b->size_bytes || !a->mem_path != !b->mem_path)
        return false;
    return !a->mem_path || !strcmp(a->mem_path, b->mem_path);
}

/* Backends that look alike are told apart by the order in which they were mapped. NULL unless there are
 * exactly as many such mappings as backends: a wrong pair is worse than none. */
static const struct mh_mapping *find_backend(const struct mh_maps *maps, const struct mh_qemu *guest,
                                             int index)
{
    const struct mh_qemu_backend *backend = &guest->backends.items[index];
    size_t rank = 0;
    size_t alike = 0;
    MH_EACH(other, guest->backends) {
        alike += look_alike(backend, other);
        rank += other < backend && look_alike(backend, other);
    }

    MH_AUTO(mh_array_freep) MH_ARRAY(const struct mh_mapping *) matches = { 0 };
    MH_EACH(mapping, maps->list)
        if (fits(mapping, backend))
            MH_PUSH(matches, mapping);
    if (!matches.items || matches.count != alike)
        return NULL;
    return matches.items[grows_down(maps, matches.items[0]) ? alike - 1 - rank : rank];
}

int mh_guest_read(const struct mh_meter *meter, struct mh_process *process, const struct mh_maps *maps)
{
    MH_AUTO(mh_freep) char *arguments = NULL;
    size_t length = 0;
    /* Only a process that could be placed is worth the reading of its command line. */
    if (process->resident_bytes < MH_LEAST_SET_BYTES ||
        MH_TRY(mh_task_read_arguments(meter->root, process->live_tid, &arguments, &length)) < 0 ||
        !mh_qemu_is_qemu(arguments, length))
        return 0;

    struct mh_layout *layout = process->layout;
    layout->is_vm = true;
    MH_AUTO(mh_qemu_clear) struct mh_qemu guest = { 0 };
    if (mh_qemu_parse(arguments, length, &guest) < 0)
        return 0;
    layout->vcpu_count = guest.vcpu_count;
    MH_EACH(node, guest.nodes) {
        const struct mh_mapping *mapping =
            node->backend < 0 ? NULL : find_backend(maps, &guest, node->backend);
        if (!mapping || guest.nodes.count < 2)
            continue;
        struct mh_area area = mh_area_of(process, mapping, meter->model->page_bytes);
        MH_PUSH(layout->guest_nodes, (struct mh_guest_node){
                                         .vcpus = node->vcpus,
                                         .memory = { .first = area.first, .end_page = area.end_page },
                                     });
    }
    return 0;
}

void mh_guest_add_teams(const struct mh_process *process, struct mh_split *split)
{
    MH_EACH(node, process->layout->guest_nodes) {
        int team = (int)split->team_nodes.count;
        size_t members_before = split->members.count;
        MH_EACH(thread, process->threads)
            if (mh_idset_has(&node->vcpus, thread->vcpu))
                MH_PUSH(split->members, (struct mh_member){ .tid = thread->tid, .team = team });
        if (split->members.count == members_before)
            continue;
        MH_PUSH(split->ranges, node->memory);
        MH_LAST(split->ranges)->team = team;
        MH_PUSH(split->team_nodes, -1);
    }
    MH_SORT(split->members, mh_compare_pids);
    MH_SORT(split->ranges, mh_compare_page_ids);
}
