#include "memherd/model/split.h"

int mh_compare_pids(const void *a, const void *b)
{
    return MH_ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

int mh_compare_page_ids(const void *a, const void *b)
{
    const struct mh_page_id *left = a;
    const struct mh_page_id *right = b;
    if (left->object != right->object)
        return MH_ORDER(left->object, right->object);
    return MH_ORDER(left->page, right->page);
}

static int compare_page_to_range(const void *key, const void *item)
{
    const struct mh_page_id *page = key;
    const struct mh_range *range = item;
    if (page->object != range->first.object)
        return MH_ORDER(page->object, range->first.object);
    return page->page < range->first.page ? -1 : page->page >= range->end_page;
}

int mh_split_team_of_page(const struct mh_split *split, struct mh_page_id page)
{
    const struct mh_range *range = MH_FIND(split->ranges, &page, compare_page_to_range);
    return range ? range->team : -1;
}

int mh_split_team_of_thread(const struct mh_split *split, pid_t tid)
{
    const struct mh_member *member = MH_FIND(split->members, &tid, mh_compare_pids);
    return member ? member->team : -1;
}

int mh_split_node_of_page(const struct mh_split *split, struct mh_page_id page)
{
    int team = mh_split_team_of_page(split, page);
    return team < 0 ? -1 : split->team_nodes.items[team];
}

int mh_split_node_of_thread(const struct mh_split *split, pid_t tid)
{
    int team = mh_split_team_of_thread(split, tid);
    return team < 0 ? -1 : split->team_nodes.items[team];
}

void mh_split_copy(struct mh_split *to, const struct mh_split *from)
{
    mh_split_clear(to);
    MH_EACH(member, from->members)
        MH_PUSH(to->members, *member);
    MH_EACH(range, from->ranges)
        MH_PUSH(to->ranges, *range);
    MH_EACH(node, from->team_nodes)
        MH_PUSH(to->team_nodes, *node);
}

void mh_split_clear(struct mh_split *split)
{
    MH_CLEAR(split->members);
    MH_CLEAR(split->ranges);
    MH_CLEAR(split->team_nodes);
}
