/* The memory of recent advice, which keeps jobs that start together from all getting the same node. */
#include "memherd/base/json.h"
#include "memherd/base/replace.h"
#include "memherd/sample/advise.h"

#define ADVICE_FILE "advice.json"
#define ADVICE_LOCK ".advice.lock"

static bool read_promise(struct json_object *entry, const struct mh_topology *topology,
                         struct mh_advise_promise *promise)
{
    const char *list = mh_json_get_text(entry, "nodes");
    struct mh_idset ids;
    if (!list || mh_idset_parse(list, &ids) < 0)
        return false;
    MH_EACH_ID(id, &ids)
        mh_idset_add(&promise->nodes, mh_topology_index(topology, id));
    return mh_json_get_u64(entry, "given_usec", &promise->given_usec) &&
           mh_json_get_u64(entry, "bytes", &promise->request.bytes) &&
           mh_json_get_double(entry, "cpus", &promise->request.cpus) && promise->request.cpus >= 0 &&
           promise->request.cpus <= MH_MAX_CPUS;
}

/* Another call may have read the clock later than this one and still had its turn first. */
static bool is_recent(uint64_t given_usec, uint64_t now_usec)
{
    return mh_excess(now_usec, given_usec) < MH_PROMISE_USEC &&
           mh_excess(given_usec, now_usec) < MH_PROMISE_USEC;
}

int mh_advise_recall(int dir_fd, const struct mh_topology *topology, uint64_t now_usec,
                     struct mh_advise_host *host)
{
    int turn = mh_take_turn(dir_fd, ADVICE_LOCK);
    MH_AUTO(mh_freep) char *text = NULL;
    if (turn < 0 || mh_read_text(dir_fd, ADVICE_FILE, &text) < 0)
        return turn;
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_parse(text);
    struct json_object *entries = mh_json_get(json, "advice");
    for (size_t i = 0; i < mh_json_length(entries); i++) {
        struct mh_advise_promise promise = { 0 };
        if (read_promise(mh_json_at(entries, i), topology, &promise) &&
            is_recent(promise.given_usec, now_usec))
            MH_PUSH(host->promises, promise);
    }
    return turn;
}

int mh_advise_remember(int dir_fd, const struct mh_topology *topology, const struct mh_advise_host *host)
{
    MH_AUTO(mh_json_freep) struct json_object *json = mh_json_new();
    struct json_object *entries = mh_json_set_array(json, "advice");
    for (size_t i = 0; i < host->promises.count; i++) {
        const struct mh_advise_promise *promise = &host->promises.items[i];
        MH_AUTO(mh_freep) char *nodes = mh_topology_format(topology, &promise->nodes);
        struct json_object *entry = mh_json_append_object(entries);
        mh_json_set_u64(entry, "given_usec", promise->given_usec);
        mh_json_set_text(entry, "nodes", nodes);
        mh_json_set_double(entry, "cpus", promise->request.cpus);
        mh_json_set_u64(entry, "bytes", promise->request.bytes);
    }
    MH_AUTO(mh_freep) char *text = mh_json_format(json);
    return mh_replace_file(dir_fd, ADVICE_FILE, text, false);
}
