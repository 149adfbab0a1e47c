/* All that the policy reads. A member's name is its key in a recording, and an enum is written as its number,
 * so to rename, drop or renumber one takes a new MH_RECORD_VERSION. To add one does not.
 * A range or an index is given wherever another value could crash the policy. */
#include "shape.h"

/* clang-format off */
#define MEMBER(member) (((T *)0)->member)
#define TYPE_OF(value)                                                                                     \
    _Generic((value), bool: MH_BOOL, int: MH_INT, unsigned: MH_UNSIGNED, uint64_t: MH_U64, float: MH_FLOAT, \
             double: MH_DOUBLE, char *: MH_TEXT, const char *: MH_TEXT, struct mh_idset: MH_IDSET,         \
             const struct mh_idset *: MH_MASK, struct mh_group *: MH_GROUP, struct mh_process *: MH_PROCESS, \
             default: MH_STRUCT)
#define FIELD(member, value, ...) \
    { #member, offsetof(T, member), sizeof(__typeof__(value)), TYPE_OF(value), __VA_ARGS__ }
#define F(member, ...) FIELD(member, MEMBER(member), .form = MH_ONE, __VA_ARGS__)
#define FIXED(member, ...) \
    FIELD(member, *MEMBER(member), .form = MH_FIXED, .count = MH_COUNT(MEMBER(member)), __VA_ARGS__)
#define BY_NODE(member, ...) FIELD(member, *MEMBER(member), .form = MH_BY_NODE, __VA_ARGS__)
#define LIST(member, ...) FIELD(member, *MEMBER(member).items, .form = MH_LIST, __VA_ARGS__)
#define POINTERS(member, ...) FIELD(member, **MEMBER(member).items, .form = MH_POINTERS, __VA_ARGS__)
#define COLUMNS(member, ...) FIELD(member, *MEMBER(member).items, .form = MH_COLUMNS, __VA_ARGS__)
#define REASON(member) { "reason", offsetof(T, member), sizeof(enum mh_why), MH_WHY, .form = MH_ONE }
#define SHAPE(name, ...) const struct mh_field name[] = { __VA_ARGS__, { 0 } }

#define OF(table) .shape = (table)
#define OWN .is_own = true
#define LEADS_TO_OWN .leads_to_own = true
#define OPTIONAL .is_optional = true
#define NODE .index = MH_NODES
#define RANGE(from, to) .least = (from), .most = (to)
#define CPUS RANGE(-0x1p22, 0x1p22)
#define BYTES RANGE(0, 0x1p58)

#define T struct mh_thread
static SHAPE(thread, F(tid), F(vcpu), F(cpu), F(node, NODE, OPTIONAL), F(node_cycles), F(other_node, NODE, OPTIONAL),
    F(other_share, RANGE(0, 1)), F(is_young), F(used_cpus, RANGE(0, 2)), F(demand_cpus, RANGE(0, 2)),
    F(floor_cpus, RANGE(0, 2)), F(peak_cpus, RANGE(0, 2)), F(is_pinned), F(is_real_time),
    F(mask), F(post, OPTIONAL));
#undef T
#define T struct mh_process
static SHAPE(process, F(pid), F(start_ticks), F(age_usec), F(resident_bytes), F(cgroup, .index = MH_CGROUPS),
    F(set, .index = MH_SETS, OPTIONAL), LIST(threads, OF(thread)), F(has_demand));
#undef T
#define T struct mh_spot
static SHAPE(spot, F(at.object), F(at.page), F(unused_usec, BYTES), F(node, NODE), F(is_hot), F(is_fresh));
#undef T
#define T struct mh_touch
static SHAPE(touch, F(at.object), F(at.page), F(tid));
#undef T
#define T struct mh_range
static SHAPE(range, F(first.object), F(first.page), F(end_page), F(team, .index = MH_TEAMS));
#undef T
#define T struct mh_member
static SHAPE(team_member, F(tid), F(team, .index = MH_TEAMS, OPTIONAL));
#undef T
#define T struct mh_split
static SHAPE(split, COLUMNS(members, OF(team_member)), COLUMNS(ranges, OF(range)),
    LIST(team_nodes, .counts = MH_TEAMS, NODE, OPTIONAL));
#undef T
#define T struct mh_placement
static SHAPE(placement, F(role, RANGE(0, MH_ROLE_STEER)), F(range, OPTIONAL), F(home, NODE, OPTIONAL),
    F(caches, OPTIONAL),
    F(havens, NODE, OPTIONAL), F(is_hurried), F(spread.from, NODE), F(spread.to, NODE, OPTIONAL), F(spread.share),
    F(spread.salt), F(spread.lot_bits, RANGE(0, 63)), F(demotion.cursor.object), F(demotion.cursor.page), F(demotion.has_moved),
    F(demotion.rest.next_at_usec), F(demotion.rest.failures), F(demotion.awaited_usec), F(demotion.vain_bytes),
    F(has_no_teams),
    F(targets, NODE, OPTIONAL), F(target_count, RANGE(0, MH_MAX_NODES)), REASON(why), F(calm_until_usec),
    F(verdict, NODE), F(verdict_cycles), F(kernel_until_usec), F(is_in_parts),
    F(home_at_usec), F(home_moved_bytes), F(restlessness, RANGE(0, 16)),
    F(demand_cpus, CPUS), F(peak_cpus, CPUS), F(level_cycles), F(starved_until_usec), F(starved_share),
    F(is_confined), F(is_held), F(held_cycles), F(yield.next_at_usec), F(yield.failures),
    F(move.next_at_usec), F(move.failures), F(is_moving), F(lacks_room), F(move_cursor.object),
    F(move_cursor.page), F(file_cursor.object), F(file_cursor.page),
    F(pass_moved_bytes), F(split, OF(split)), F(candidate, OF(split)),
    F(trace.next_at_usec), F(trace.failures), F(is_left_to_kernel), F(check_at_usec), F(is_checking), F(split_at_usec),
    F(team_moves), F(team_moved_at_usec), F(trace_is_refused));
#undef T
#define T struct mh_set
static SHAPE(set, { "id", .type = MH_LEADER }, LIST(processes), F(barred_nodes), F(resident_bytes),
    F(policy_bytes), BY_NODE(anchored_bytes, RANGE(0, 0x1p50)), F(is_measured), COLUMNS(spots, OF(spot)),
    F(spot_bytes, RANGE(0, 0x1p44)), F(hot_folios), F(is_vm), F(vcpu_count), F(guest, OF(split)),
    F(trace_stall_usec), F(is_traced), F(has_touches), F(trace_usec), COLUMNS(touches.list, OF(touch)),
    F(placement, OF(placement), OWN));
#undef T
#define T struct mh_memory_counters
static SHAPE(counters, F(charged_bytes), F(anon_bytes, BYTES), F(file_bytes, BYTES), F(mapped_file_bytes),
    F(shmem_bytes, BYTES), F(locked_bytes), F(active_file_bytes), F(inactive_file_bytes),
    F(inactive_anon_bytes), F(swap_cache_bytes), F(mapped_swap_cache_bytes), F(swapped_bytes, BYTES),
    F(huge_bytes, BYTES), F(huge_file_bytes), F(hole_bytes), F(unlisted_bytes, BYTES));
#undef T
#define T struct mh_usage
static SHAPE(usage, F(resident_bytes), F(hot_bytes), F(cold_bytes), F(unused_anon_bytes), F(unused_file_bytes));
#undef T
#define T struct mh_group_settings
static SHAPE(settings, F(dry_run), F(tier), F(place, RANGE(0, MH_PLACE_ON)), F(reclaim, RANGE(0, MH_RECLAIM_ON)),
    F(protect, RANGE(0, MH_PROTECT_ON)), F(cold_after_usec), F(reclaim_above_pct), F(keep_bytes), F(keep_pct),
    F(max_pressure_pct), F(migrate_rate_bytes), F(reclaim_rate_bytes));
#undef T
#define T struct mh_sweeps
static SHAPE(sweeps, F(burst.began_at_usec), F(burst.seen_at_usec), F(burst.bytes, BYTES), F(burst.peak_bytes),
    F(burst.unused_usec), FIXED(burst.used_bytes), F(burst.debt_usec), F(calm_bytes), F(old_bytes), F(calm_debt_usec),
    F(refault_bytes, BYTES), F(led_bytes, BYTES), F(at_usec), F(bytes), F(period_usec));
#undef T
#define T struct mh_loss
static SHAPE(loss, F(measured_share), F(expected_share), F(chosen_share), F(debt_usec), F(out_bytes),
    F(out_watched), F(left_share), F(is_spent), F(usec_a_byte), F(swap_usec), F(read_back_bytes),
    F(spare_bytes), F(share_a_byte), F(blind_bytes));
#undef T
#define T struct mh_reclaim_state
static SHAPE(reclaim, F(cold_after_usec), F(source_changes), FIXED(curve.watched), FIXED(curve.used_bytes),
    FIXED(curve.rates), F(sweeps, OF(sweeps)), F(loss, OF(loss)), F(cold_age_usec), F(needed_age_usec),
    F(needed_bytes), F(step_bytes), F(held_until_usec), F(took_at_usec), F(cycle_bytes),
    F(probe.cursor.object), F(probe.cursor.page), F(probe.cooled_at_usec), F(probe.pass), F(probe.scan_bytes),
    F(probe.judged_bytes), F(probe.taken_bytes), F(probe.ended_at_usec), F(probe.left_bytes),
    F(probe.barren_rounds), F(kept_bytes), F(watch_began_usec), F(watch_planned_usec), F(evicted_at_usec),
    F(unswappable_bytes), F(unswept_bytes), F(lent_swap_bytes), F(spared_swap_bytes),
    F(incompressible_until_usec), F(swapped_bytes), F(compressed_bytes), F(cannot_aim), F(cursor.object),
    F(cursor.page), F(hole_cursor.object), F(hole_cursor.page), F(lasting_hole_bytes), F(wants_generations),
    F(delays_aging), FIXED(cache.curve.watched), FIXED(cache.curve.used_bytes), FIXED(cache.curve.rates),
    F(cache.needed_age_usec), F(cache.spare_bytes), F(cache.share_a_byte), F(trial.began_at_usec),
    F(trial.bytes), F(trial.back_bytes), F(trial.has_failed), F(trial.is_due), F(fooled_count), F(leads_since_usec),
    F(thinning.busy_share, RANGE(0, 1)), F(thinning.bytes, BYTES), F(thinning.cursor.object), F(thinning.cursor.page),
    F(thinning.at_usec), F(thinning.batch_bytes), F(thinning.lent_bytes), F(thinning.next_bytes),
    F(thinning.failures, RANGE(0, 16)));
#undef T
#define T struct mh_protect_state
static SHAPE(protect, F(refault_bytes, BYTES), F(cache_bytes, BYTES), F(peak_bytes), F(peak_at_usec),
    F(granted_bytes), F(mode, RANGE(0, MH_PROTECT_ON)), F(has_begun), F(is_founded));
#undef T
#define T struct mh_recalled_home
static SHAPE(recalled_home, F(pid), F(start_ticks), F(nodes, NODE), F(peak_cpus, CPUS));
#undef T
#define T struct mh_group
static SHAPE(group, F(id), F(cgroup, .index = MH_CGROUPS), F(settings, OF(settings)), F(found_at_usec),
    F(is_stale), F(was_read), POINTERS(processes, OF(process)), F(has_counters), F(counters, OF(counters)),
    F(read_at_usec),
    F(elapsed_usec), F(new_refault_bytes, BYTES), F(new_file_refault_bytes, BYTES), F(new_stall_usec),
    F(source.name), F(source.lack), F(source.eviction, RANGE(0, MH_EVICT_BY_ADDRESS)), F(source.is_per_page),
    F(source.is_coarse), F(source.is_blind), F(source_changes),
    LIST(sets, OF(set), .counts = MH_SETS, LEADS_TO_OWN), F(is_measured), F(is_glimpsed),
    F(watched_usec), F(shifted_at_usec),
    F(total, OF(usage)), BY_NODE(nodes, OF(usage)), F(working_bytes), F(working_error_bytes), F(shared_cold_bytes),
    F(referenced_bytes), F(referenced_at_usec), FIXED(heat.bytes, BYTES), F(heat.uses.span_usec),
    FIXED(heat.uses.watched), FIXED(heat.uses.used_bytes, BYTES), F(heat.uses.reused_bytes), F(aged_at_usec),
    F(cache.is_awaited), F(cache.is_measured), F(cache.is_ripe), F(cache.bytes), F(cache.working_bytes), F(cache.unused_bytes),
    FIXED(cache.heat.bytes, BYTES), F(cache.heat.uses.span_usec), FIXED(cache.heat.uses.watched),
    FIXED(cache.heat.uses.used_bytes, BYTES), F(hidden_bytes, BYTES),
    F(cache.strayed_bytes, BYTES), F(new_cpu_usec),
    F(is_threaded), F(new_major_fault_bytes, BYTES), F(rushed_at_usec), F(new_rush_bytes, BYTES),
    F(is_paused), F(warmed_at_usec), F(recalled.working_bytes), COLUMNS(recalled.homes, OF(recalled_home), OWN),
    F(reclaim, OF(reclaim), OWN), F(protect, OF(protect), OWN), F(rest.period_usec, OWN),
    F(rest.calm_since_usec, OWN), F(rest.calm_bytes, OWN), F(rest.calm_cpus, OWN), F(reading_gap_usec),
    F(hurry.since_usec, OWN), F(hurry.has_moved, OWN), F(hurry.rest.next_at_usec, OWN), F(hurry.rest.failures, OWN),
    F(demotes_cold, OWN));
#undef T
#define T struct mh_generation
static SHAPE(generation, F(age_usec), F(anon_bytes), F(file_bytes));
#undef T
#define T struct mh_generations
static SHAPE(generations, FIXED(by_age, OF(generation)));
#undef T
#define T struct mh_protection_value
static SHAPE(protection, F(current_bytes), F(admin_bytes), F(is_contested));
#undef T
#define T struct mh_cgroup
static SHAPE(cgroup, F(id), F(path), F(parent, .index = MH_CGROUPS, OPTIONAL), F(group), F(leads_to_group),
    F(cpus), F(has_protection), F(is_leaf), F(usage_bytes), F(counters, OF(counters)),
    BY_NODE(generations, OF(generations), OPTIONAL), F(limit_bytes), F(swap_room_bytes),
    FIXED(protection, OF(protection)), F(is_tight), F(gives_way), F(is_opted_out), F(pod.qos, RANGE(0, MH_QOS_GUARANTEED)),
    F(pod.request_bytes));
#undef T
#define T struct mh_node
static SHAPE(node, F(id), F(cpus), F(memory_bytes), BY_NODE(distances, RANGE(0, 65535)), F(is_slow));
#undef T
#define T struct mh_cpu
static SHAPE(cpu, F(core, RANGE(0, MH_MAX_CPUS - 1)), F(cache));
#undef T
#define T struct mh_node_state
static SHAPE(node_state, F(memory.total_bytes), F(memory.free_bytes), F(memory.cache_bytes),
    F(memory.spare_cache_bytes), F(cpus), F(cpu_count, RANGE(0, MH_MAX_CPUS)), F(idle_cpus, CPUS),
    F(foreign_cpus, CPUS, OWN));
#undef T
#define T struct mh_model
SHAPE(mh_model_shape, F(now_usec), F(page_bytes, RANGE(512, 0x1p21)), F(huge_page_bytes, RANGE(0, 0x1p36)),
    F(settings.interval_usec, RANGE(1, 0x1p50)), F(settings.protect_limit_pct), F(settings.swap_limit_pct),
    F(settings.max_stall_usec), F(topology.count, RANGE(1, MH_MAX_NODES)),
    BY_NODE(topology.nodes, OF(node), .counts = MH_NODES), F(topology.cpus), F(topology.cpus_overlap),
    COLUMNS(topology.cpu_parts, OF(cpu)), LIST(busy_shares, RANGE(0, 1)),
    BY_NODE(nodes, OF(node_state), LEADS_TO_OWN), F(isolated_cpus), F(own_cpus, CPUS), F(steered_count, OWN),
    F(memory.total_bytes), F(memory.available_bytes), F(memory.pageable_bytes), F(memory.swap_total_bytes),
    F(memory.swap_free_bytes), F(kernel_balancing), F(recursive_protection), F(has_mglru), F(misses_old_files),
    F(is_tight), F(wastes_swap),
    F(swap_timing.at_usec, OWN), F(swap_timing.count, OWN), FIXED(swap_timing.lone_usecs, OWN),
    F(swap_timing.row_usec, OWN), F(is_hurried, OWN), F(counted_at_usec, OWN), F(trading.slow_share, OWN),
    F(trading.began_at_usec, OWN), F(trading.held_until_usec, OWN), F(trading.turned_at_usec, OWN),
    F(trading.has_traded, OWN), F(trading.rest.next_at_usec, OWN), F(trading.rest.failures, OWN),
    F(settings.balancing, RANGE(0, MH_BALANCING_DISABLE)), F(suspension.is_wanted, OWN),
    F(suspension.turn_at_usec, OWN), F(suspension.rest.next_at_usec, OWN), F(suspension.rest.failures, OWN),
    F(charges_hugetlb), F(lacks_memory_reclaim), F(has_no_swappiness),
    POINTERS(groups, OF(group), LEADS_TO_OWN), LIST(cgroups, OF(cgroup), .counts = MH_CGROUPS));
#undef T
#define T struct mh_action
SHAPE(mh_decision_shape, F(dry_run), F(cpus), F(bytes), F(expected_bytes), F(cursor.object), F(cursor.page),
    F(moves_all), F(is_check), F(is_first_trace), F(is_exchange), F(keeps_headroom), F(age_usec), F(since_usec),
    F(memory_kind), F(swap_bytes), F(watch_bytes), F(step_bytes), F(times_swap), F(scan_bytes));
SHAPE(mh_outcome_shape, F(cursor.object), F(cursor.page), F(done_threads), F(stall_usec), F(asked_bytes),
    F(file_cursor.object), F(file_cursor.page), F(split_bytes, BYTES),
    F(done_bytes), F(swapped_bytes), F(scanned_bytes), F(compressed_bytes), F(read_back_bytes),
    F(refault_usec), F(first_refault_usec), F(is_complete), F(is_waiting), F(lacks_room),
    F(lacks_blocks), F(error));
/* clang-format on */
