#include "arcforge.h"

#include <string.h>

#include "arcforge_constants.h"
#if ARCFORGE_MONITORS
#include "arcforge_event.h"
#endif

#define NEWEST_ROW ((ARCFORGE_HISTORY - 1) * ARCFORGE_FEATURES)
#if ARCFORGE_STAGES > 0
#define FEATURE_ZERO_POINT 0
#else
#define FEATURE_ZERO_POINT ARCFORGE_NETWORK_INPUT_ZERO_POINT
#endif

void arcforge_init(arcforge_t *self)
{
    memset(self, 0, sizeof *self);
#if ARCFORGE_NETWORK_INPUT_ZERO_POINT != 0
    memset(self->input, ARCFORGE_NETWORK_INPUT_ZERO_POINT, sizeof self->input);
#endif
    arcforge_front_end_init(&self->front_end);
}

size_t arcforge_push(arcforge_t *self, const int16_t *samples, size_t frames)
{
    return arcforge_front_end_push(&self->front_end, samples, frames);
}

bool arcforge_window_ready(const arcforge_t *self)
{
    return arcforge_front_end_ready(&self->front_end);
}

static void scale_features(const int16_t *features, int8_t *row)
{
    for (size_t f = 0; f < ARCFORGE_FEATURES; f++) {
        const int64_t scaled = (((int64_t)(features[f] - feature_offsets[f]) * feature_gains_q16[f] + 32768) >> 16) +
                               FEATURE_ZERO_POINT;
        row[f] = (int8_t)(scaled < INT8_MIN ? INT8_MIN : (scaled > INT8_MAX ? INT8_MAX : scaled));
    }
}

const int8_t *arcforge_extract(arcforge_t *self)
{
    if (!arcforge_window_ready(self)) {
        return self->input;
    }
    arcforge_front_end_extract(&self->front_end, &self->scratch.front_end, self->verdict.features);
#if ARCFORGE_STAGES > 0
    int8_t scaled[ARCFORGE_FEATURES];
    scale_features(self->verdict.features, scaled);
    arcforge_stages_run(&self->stages, &self->scratch.stages, self->scratch.front_end.trace, scaled, self->input);
#else
#if ARCFORGE_HISTORY > 1
    /* Rows from before the start stand for zero, as they were in training. */
    memmove(self->input, self->input + ARCFORGE_FEATURES, NEWEST_ROW);
#endif
    scale_features(self->verdict.features, self->input + NEWEST_ROW);
#endif
    return self->input;
}

const arcforge_verdict_t *arcforge_classify(arcforge_t *self)
{
#if ARCFORGE_MONITORS
    if (self->verdict.features[ARCFORGE_REPORT_AGE] == 0) {
        return arcforge_decide(self, self->verdict.scores); /* No trigger, so nothing to score. */
    }
#endif
    int8_t scores[ARCFORGE_CLASSES];
    arcforge_network_run(self->input, scores, &self->scratch.network);
    return arcforge_decide(self, scores);
}

#if ARCFORGE_TRIPS
static uint8_t choose_label(const int8_t *scores)
{
    uint8_t label = ARCFORGE_CLASSES - 1;
    while (label > 0 && scores[label] - scores[0] < grades[label - 1].margin) {
        label--;
    }
    return label;
}

static void count_towards_trip(arcforge_t *self)
{
    for (uint8_t grade = 0; grade < ARCFORGE_CLASSES - 1; grade++) {
        const int32_t leaving = (self->next_slot + ARCFORGE_TRIP_SPAN - grades[grade].span) % ARCFORGE_TRIP_SPAN;
        const int32_t change = (self->verdict.label > grade) - (self->recent_labels[leaving] > grade);
        self->recent_verdicts[grade] = (uint16_t)(self->recent_verdicts[grade] + change);
        if (grades[grade].verdicts > 0 && self->recent_verdicts[grade] >= grades[grade].verdicts) {
            self->verdict.tripped = true;
        }
    }
    self->recent_labels[self->next_slot] = self->verdict.label;
    self->next_slot = (uint16_t)((self->next_slot + 1U) % ARCFORGE_TRIP_SPAN);
}
#elif !ARCFORGE_MONITORS
static uint8_t choose_label(const int8_t *scores)
{
    uint8_t best = 0;
    for (uint8_t label = 1; label < ARCFORGE_CLASSES; label++) {
        best = scores[label] > scores[best] ? label : best;
    }
    return best;
}
#endif

const arcforge_verdict_t *arcforge_decide(arcforge_t *self, const int8_t *scores)
{
    memmove(self->verdict.scores, scores, sizeof self->verdict.scores);
#if ARCFORGE_MONITORS
    self->verdict.label = arcforge_judge_event(self);
#else
    self->verdict.label = choose_label(scores);
#endif
#if ARCFORGE_TRIPS
    count_towards_trip(self);
#endif
    return &self->verdict;
}
