#include "arcforge_front_end.h"

#include <string.h>

#include "arcforge_record.h"

static const struct {
    uint8_t phases;
    uint8_t channels[MOST_PHASES];
} members[ARCFORGE_RECORD_SETS] = SET_MEMBERS;

void arcforge_front_end_init(arcforge_front_end_t *self)
{
    self->filled_frames = 0;
#if ARCFORGE_FRAMES_BEFORE_TRIGGER
    arcforge_trigger_init(&self->trigger);
#endif
}

bool arcforge_front_end_ready(const arcforge_front_end_t *self)
{
    return self->filled_frames == FRAMES;
}

size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    const size_t filled = (size_t)self->filled_frames;
    const size_t taken = frames < FRAMES - filled ? frames : FRAMES - filled;
    for (size_t channel = 0; channel < ARCFORGE_RECORD_CHANNELS; channel++) {
        int16_t *const next = self->samples[channel] + ARCFORGE_KEPT_FRAMES + filled;
        for (size_t n = 0; n < taken; n++) {
            const int32_t sample = samples[n * ARCFORGE_RECORD_CHANNELS + channel];
            next[n] = (int16_t)fixed_clamp(sample, -ADC_RAIL, ADC_RAIL - 1);
        }
    }
    self->filled_frames += (int32_t)taken;
    return taken;
}

static void describe_record(const arcforge_front_end_t *self, int32_t start, arcforge_front_end_scratch_t *scratch,
                            int16_t *features)
{
    for (int32_t number = 0; number < ARCFORGE_RECORD_SETS; number++) {
        const int16_t *phases[MOST_PHASES] = {NULL};
        for (int32_t phase = 0; phase < members[number].phases; phase++) {
            phases[phase] = self->samples[members[number].channels[phase]] + start;
        }
        arcforge_describe(phases, members[number].phases, scratch, features + number * ARCFORGE_ROW_FEATURES);
    }
}

void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *scratch,
                                int16_t *features)
{
#if ARCFORGE_FRAMES_BEFORE_TRIGGER
    const int32_t start = arcforge_trigger_scan(&self->trigger, self->samples[0]);
    if (start == NO_RECORD) {
        memset(features, 0, ARCFORGE_ROW_FEATURES * sizeof *features);
    } else {
        describe_record(self, start, scratch, features);
    }
    memmove(self->samples[0], self->samples[0] + FRAMES, FRAMES * sizeof(int16_t));
#else
    describe_record(self, 0, scratch, features);
#endif
    self->filled_frames = 0;
}
