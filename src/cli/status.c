#include "memherd/base/clock.h"
#include "memherd/base/json.h"
#include "memherd/base/log.h"
#include "memherd/base/text.h"
#include "memherd/base/units.h"
#include "memherd/cli/cli.h"
#include "memherd/cli/table.h"
#include "memherd/daemon/rundir.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *text_of(struct json_object *object, const char *key)
{
    const char *text = mh_json_get_text(object, key);
    return text ? text : "";
}

static uint64_t number_of(struct json_object *object, const char *key)
{
    uint64_t value = 0;
    mh_json_get_u64(object, key, &value);
    return value;
}

/* "~" for a figure that the group lists as an estimate. */
static const char *mark_of(struct json_object *group, const char *key)
{
    return mh_json_has_text(mh_json_get(group, "estimates"), key) ? "~" : "";
}

static void add_figure(struct mh_table *table, struct json_object *group, struct json_object *object,
                       const char *key)
{
    uint64_t bytes = 0;
    bool measured = mh_json_get_u64(object, key, &bytes);
    MH_AUTO(mh_freep) char *size = mh_format_size(bytes);
    mh_table_cell(table, "%s%s", measured ? mark_of(group, key) : "", measured ? size : "");
}

static void add_size(struct mh_table *table, struct json_object *object, const char *key)
{
    add_figure(table, object, object, key);
}

static void print_labelled(const char *label, const char *text)
{
    MH_AUTO(mh_freep) char *printable = mh_text_printable(text ? text : "");
    printf("%s%s\n", label, printable);
}

static void print_heading(struct json_object *status, bool alive)
{
    uint64_t age_usec = mh_excess(mh_now_usec(), number_of(status, "updated_usec"));
    MH_AUTO(mh_freep) char *age = mh_format_duration(age_usec / MH_SEC * MH_SEC);
    if (alive)
        printf("Running as pid %" PRIu64 "%s, updated %s ago\n", number_of(status, "pid"),
               mh_json_get_bool(status, "dry_run") ? " (dry run)" : "", age);
    else
        printf("STALE: pid %" PRIu64 " is no longer running; these figures are %s old\n",
               number_of(status, "pid"), age);
    print_labelled("Configuration: ", text_of(status, "config"));
    if (mh_json_get_bool(status, "budget_limited"))
        puts("Warning: cpu_budget is used up, so measuring is slower than the interval asks");
    struct json_object *warnings = mh_json_get(status, "warnings");
    for (size_t i = 0; i < mh_json_length(warnings); i++)
        print_labelled("Warning: ", mh_json_text(mh_json_at(warnings, i)));
}

static void print_nodes(struct json_object *nodes)
{
    static const struct mh_column columns[] = {
        { "NODE", MH_COLUMN_FIGURE },
        { "MEMORY", MH_COLUMN_FIGURE },
        { "FREE", MH_COLUMN_FIGURE },
    };
    MH_AUTO(mh_table_freep) struct mh_table *table = mh_table_new(columns, MH_COUNT(columns));
    for (size_t i = 0; i < mh_json_length(nodes); i++) {
        struct json_object *node = mh_json_at(nodes, i);
        mh_table_cell(table, "%" PRIu64, number_of(node, "id"));
        add_size(table, node, "memory_bytes");
        add_size(table, node, "free_bytes");
    }
    putchar('\n');
    mh_table_print(table);
}

static void add_usage(struct mh_table *table, struct json_object *group, struct json_object *usage)
{
    static const char *const keys[] = { "resident_bytes", "hot_bytes", "cold_bytes", "swapped_bytes" };
    for (size_t i = 0; i < MH_COUNT(keys); i++)
        add_figure(table, group, usage, keys[i]);
}

static void print_memory(struct json_object *groups)
{
    static const struct mh_column columns[] = {
        { "CGROUP", MH_COLUMN_TEXT },  { "NODE", MH_COLUMN_FIGURE }, { "RESIDENT", MH_COLUMN_FIGURE },
        { "HOT", MH_COLUMN_FIGURE },   { "COLD", MH_COLUMN_FIGURE }, { "SWAPPED", MH_COLUMN_FIGURE },
        { "SOURCE", MH_COLUMN_LABEL },
    };
    MH_AUTO(mh_table_freep) struct mh_table *table = mh_table_new(columns, MH_COUNT(columns));
    for (size_t i = 0; i < mh_json_length(groups); i++) {
        struct json_object *group = mh_json_at(groups, i);
        mh_table_cell(table, "%s", text_of(group, "cgroup"));
        mh_table_cell(table, "all");
        add_usage(table, group, group);
        mh_table_cell(table, "%s", text_of(group, "cold_source"));

        struct json_object *nodes = mh_json_get(group, "nodes");
        for (size_t n = 0; n < mh_json_length(nodes); n++) {
            struct json_object *node = mh_json_at(nodes, n);
            if (!number_of(node, "resident_bytes"))
                continue;
            mh_table_cell(table, " ");
            mh_table_cell(table, "%" PRIu64, number_of(node, "id"));
            add_usage(table, group, node);
            mh_table_cell(table, " ");
        }
    }
    putchar('\n');
    mh_table_print(table);
}

static void print_actions(struct json_object *groups)
{
    static const struct mh_column columns[] = {
        { "CGROUP", MH_COLUMN_TEXT },      { "SECTION", MH_COLUMN_LABEL }, { "HOME", MH_COLUMN_FIGURE },
        { "LOCAL", MH_COLUMN_FIGURE },     { "MOVED", MH_COLUMN_FIGURE },  { "RECLAIMED", MH_COLUMN_FIGURE },
        { "PROTECTED", MH_COLUMN_FIGURE },
    };
    MH_AUTO(mh_table_freep) struct mh_table *table = mh_table_new(columns, MH_COUNT(columns));
    for (size_t i = 0; i < mh_json_length(groups); i++) {
        struct json_object *group = mh_json_at(groups, i);
        mh_table_cell(table, "%s", text_of(group, "cgroup"));
        mh_table_cell(table, "%s%s", text_of(group, "section"),
                      mh_json_get_bool(group, "dry_run") ? " (dry run)" : "");
        mh_table_cell(table, "%s", text_of(group, "home_nodes"));
        double locality = 0;
        if (mh_json_get_double(group, "locality", &locality))
            mh_table_cell(table, "%s%.0f%%", mark_of(group, "locality"), 100 * locality);
        else
            mh_table_cell(table, "-");
        add_size(table, group, "moved_bytes");
        add_size(table, group, "reclaimed_bytes");
        add_size(table, group, "protected_bytes");
    }
    putchar('\n');
    mh_table_print(table);
}

static void print_holding(struct json_object *groups)
{
    static const char *const actions[] = { "place", "reclaim", "protect" };
    const char *heading = "\nHolding back:\n";
    for (size_t i = 0; i < mh_json_length(groups); i++) {
        struct json_object *group = mh_json_at(groups, i);
        for (size_t a = 0; a < MH_COUNT(actions); a++) {
            const char *reason = mh_json_get_text(mh_json_get(group, "holding"), actions[a]);
            if (!reason)
                continue;
            MH_AUTO(mh_freep)
            char *line = mh_format("  %s: %s: %s", text_of(group, "cgroup"), actions[a], reason);
            print_labelled(heading, line);
            heading = "";
        }
    }
}

static void print_tables(struct json_object *status, bool alive)
{
    print_heading(status, alive);
    print_nodes(mh_json_get(status, "nodes"));
    struct json_object *groups = mh_json_get(status, "groups");
    if (!mh_json_length(groups)) {
        puts("\nNo cgroup is managed. Opt one in with 'memherd enable CGROUP'.");
        return;
    }
    print_memory(groups);
    print_actions(groups);
    for (size_t i = 0; i < mh_json_length(groups); i++) {
        if (mh_json_length(mh_json_get(mh_json_at(groups, i), "estimates"))) {
            puts("\n~ marks an estimate: only the idle source sees which pages are in use.");
            break;
        }
    }
    print_holding(groups);
}

static void explain_failure(int r)
{
    if (r == -ENOENT)
        mh_log_error("no daemon is running; start one with 'memherd run'");
    else
        mh_log_error("%s/" MH_STATUS_FILE ": %s", mh_rundir_path(),
                     r == -EBADMSG           ? "not a JSON object"
                     : r == -EPROTONOSUPPORT ? "written by another version of memherd; restart the daemon"
                                             : strerror(-r));
}

int mh_cli_status(int argc, char **argv)
{
    static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
    bool as_json = false;
    for (int option; (option = mh_cli_next_option(argc, argv, "", options)) != -1;) {
        if (option != 'j')
            return MH_EXIT_USAGE;
        as_json = true;
    }
    if (!mh_cli_arguments_fit(argc, argv, 0))
        return MH_EXIT_USAGE;

    MH_AUTO(mh_json_freep) struct json_object *status = NULL;
    bool alive = false;
    int r = mh_rundir_read_status(&status, &alive);
    if (r < 0) {
        explain_failure(r);
        return MH_EXIT_FAILURE;
    }
    mh_json_set_bool(status, "stale", !alive);
    if (as_json)
        mh_cli_print_json(status);
    else
        print_tables(status, alive);
    if (alive)
        return MH_EXIT_OK;
    fflush(stdout);
    mh_log_error(
        "no daemon is running, so this status is stale; 'memherd restore' undoes what it left behind");
    return MH_EXIT_FAILURE;
}
