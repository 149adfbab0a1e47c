#include "temperature.h"
#include "locate.h"
#include "memherd/kernel/page_idle.h"
#include "pace.h"

#define SAMPLES_A_STEP 64

/* Lists the first frames of the samples' folios, in order. */
static void list_heads(struct mh_sample *const *samples, size_t count, uint64_t *heads)
{
    for (size_t i = 0; i < count; i++) {
        heads[i] = samples[i]->frame & ~((uint64_t)samples[i]->folio_pages - 1);
        /* A folio that has been split since it was described must not break the order. */
        heads[i] = i ? MH_MAX(heads[i], heads[i - 1]) : heads[i];
    }
}

/* `bytes` are what the sample stands for in this reading. */
static void add_to_uses(struct mh_group *group, struct mh_sample *sample, bool is_idle, float bytes,
                        uint64_t elapsed_usec)
{
    struct mh_uses *uses = &group->heat.uses;
    int step = mh_step_of(group->settings.cold_after_usec, sample->unused_usec);
    bytes = mh_sample_is_own(sample) && elapsed_usec ? bytes : 0;
    if (!sample->was_out) {
        uses->watched[step] += bytes * (float)mh_share(elapsed_usec, MH_SEC);
        uses->used_bytes[step] += is_idle ? 0 : bytes;
    }
    uses->reused_bytes += sample->woken_readings && !is_idle ? bytes : 0;
    if (!is_idle && step)
        sample->woken_readings = 3;
    else if (sample->woken_readings && elapsed_usec)
        sample->woken_readings--;
    sample->was_out = false;
}

static void note_use(const struct mh_model *model, struct mh_group *group, struct mh_sample *sample,
                     bool is_idle, enum mh_reading reading)
{
    const struct mh_tracker *tracker = group->tracker;
    uint64_t cold_after_usec = group->settings.cold_after_usec;
    uint64_t since_usec = sample->is_sentinel ? tracker->sampled_at_usec : tracker->all_sampled_at_usec;
    uint64_t elapsed_usec = since_usec ? model->now_usec - since_usec : 0;
    /* The sentinels have stood in for the samples that were left out. */
    bool was_left_out = since_usec < tracker->sampled_at_usec;
    uint64_t bytes = (model->page_bytes << tracker->stride_bits) *
                     (reading == MH_READ_SENTINELS ? tracker->sentinel_step : 1);
    add_to_uses(group, sample, is_idle, was_left_out ? 0 : (float)bytes, elapsed_usec);
    sample->is_marked = is_idle;
    if (is_idle) {
        /* Marking flushes no TLB, so one reading alone, however late, makes no page cold. */
        if (tracker->blind_at_usec <= since_usec)
            sample->unused_usec += sample->unused_usec >= cold_after_usec
                                       ? elapsed_usec
                                       : MH_MIN(elapsed_usec, cold_after_usec * 3 / 4);
        return;
    }

    bool stays_cold = was_left_out && reading == MH_READ_AUDIT && sample->unused_usec >= cold_after_usec;
    sample->unused_usec = stays_cold ? cold_after_usec : 0;
    sample->was_used = true;
}

static int read_marks(struct mh_sampler *sampler, struct mh_group *group, struct mh_sample **samples,
                      size_t count, enum mh_reading reading)
{
    struct mh_sample *chosen[SAMPLES_A_STEP] = { 0 };
    uint64_t heads[SAMPLES_A_STEP];
    bool idle[SAMPLES_A_STEP];
    size_t chosen_count = 0;
    for (size_t i = 0; i < count; i++)
        if (samples[i]->is_marked)
            chosen[chosen_count++] = samples[i];
    list_heads(chosen, chosen_count, heads);
    int r = mh_page_idle_read(sampler->idle_fd, heads, chosen_count, idle);
    for (size_t i = 0; r == 0 && i < chosen_count; i++)
        note_use(&sampler->model, group, chosen[i], idle[i], reading);
    return r;
}

static int set_marks(const struct mh_sampler *sampler, struct mh_sample **samples, size_t count)
{
    struct mh_sample *chosen[SAMPLES_A_STEP] = { 0 };
    uint64_t heads[SAMPLES_A_STEP];
    size_t chosen_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!samples[i]->is_marked && !samples[i]->is_common)
            chosen[chosen_count++] = samples[i];
    list_heads(chosen, chosen_count, heads);
    int r = mh_page_idle_mark(sampler->idle_fd, heads, chosen_count);
    for (size_t i = 0; r == 0 && i < chosen_count; i++) {
        chosen[i]->is_marked = true;
        chosen[i]->marked_at_usec = sampler->model.now_usec;
    }
    return r;
}

/* All are read before any is marked, as two samples can lie in one folio. */
static int read_use(struct mh_sampler *sampler, struct mh_group *group, struct mh_sample **by_frame,
                    size_t count, enum mh_reading reading)
{
    int r = 0;
    for (size_t first = 0; r == 0 && first < count; first += SAMPLES_A_STEP) {
        r = read_marks(sampler, group, by_frame + first, MH_MIN(count - first, SAMPLES_A_STEP), reading);
        mh_pace(sampler);
    }
    for (size_t first = 0; r == 0 && first < count; first += SAMPLES_A_STEP) {
        r = set_marks(sampler, by_frame + first, MH_MIN(count - first, SAMPLES_A_STEP));
        mh_pace(sampler);
    }
    return r;
}

void mh_temperature_read(struct mh_sampler *sampler, struct mh_group *group, enum mh_reading reading)
{
    struct mh_tracker *tracker = group->tracker;
    bool has_all = reading != MH_READ_SENTINELS;
    MH_AUTO(mh_freep) struct mh_sample **by_frame = MH_NEW(struct mh_sample *, tracker->samples.count);
    size_t count = mh_locate_samples(sampler, group, has_all, by_frame);
    if (mh_trouble())
        return;

    if (group->source == MH_SOURCE_IDLE) {
        bool is_read = read_use(sampler, group, by_frame, count, reading) == 0;
        uint64_t elapsed_usec =
            tracker->sampled_at_usec ? sampler->model.now_usec - tracker->sampled_at_usec : 0;
        group->heat.uses.span_usec += elapsed_usec;
        group->watched_usec = is_read || mh_trouble() ? group->watched_usec + elapsed_usec : 0;
    }
    tracker->sampled_before_usec = tracker->sampled_at_usec;
    tracker->sampled_at_usec = sampler->model.now_usec;
    if (has_all)
        tracker->all_sampled_at_usec = tracker->sampled_at_usec;
    tracker->pass_count++;
}
