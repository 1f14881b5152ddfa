#include "arcforge_front_end.h"

#include "arcforge_record.h"

static const struct {
    uint8_t phases;
    uint8_t channels[MOST_PHASES];
} members[ARCFORGE_RECORD_SETS] = SET_MEMBERS;

void arcforge_front_end_init(arcforge_front_end_t *self)
{
    self->filled_frames = 0;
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
        for (size_t n = 0; n < taken; n++) {
            const int32_t sample = samples[n * ARCFORGE_RECORD_CHANNELS + channel];
            self->samples[channel][filled + n] = (int16_t)fixed_clamp(sample, -ADC_RAIL, ADC_RAIL - 1);
        }
    }
    self->filled_frames += (int32_t)taken;
    return taken;
}

#if ARCFORGE_RECORD_HAS_MODES
static void describe_modes(const set_t *set, place_t place, arcforge_vmd_scratch_t *scratch, int16_t *row)
{
    static const uint8_t amplitudes[] = {ARCFORGE_VMD_PEAK_TO_PEAK, ARCFORGE_VMD_RMS, ARCFORGE_VMD_SLIDING_RMS};
    const moments_t *whole = &set->whole[place.phase];
    const int32_t first = fixed_clamp(place.frame - ARCFORGE_VMD_LENGTH / 4, 0, FRAMES - ARCFORGE_VMD_LENGTH);
    const int32_t mean = whole->sum / FRAMES;
    for (int32_t n = 0; n < ARCFORGE_VMD_LENGTH; n++) {
        scratch->block[n] = set->samples[place.phase][first + n] - mean;
    }
    row[ARCFORGE_FEATURE_LEVEL] = (int16_t)whole->level_q8;
    arcforge_vmd_features(scratch, row + ARCFORGE_FEATURE_MODES);
    for (int32_t k = 0; k < ARCFORGE_VMD_MODES; k++) {
        int16_t *mode = row + ARCFORGE_FEATURE_MODES + k * ARCFORGE_VMD_MODE_FEATURES;
        for (size_t a = 0; a < sizeof amplitudes; a++) {
            mode[amplitudes[a]] = (int16_t)(mode[amplitudes[a]] - whole->level_q8);
        }
    }
}
#endif

void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *scratch,
                                int16_t *features)
{
    for (int32_t number = 0; number < ARCFORGE_RECORD_SETS; number++) {
        set_t set = {0};
        set.phases = members[number].phases;
        for (int32_t phase = 0; phase < set.phases; phase++) {
            set.samples[phase] = self->samples[members[number].channels[phase]];
            set.whole[phase] = arcforge_moments(set.samples[phase], FRAMES);
        }
        int16_t *row = features + number * ARCFORGE_ROW_FEATURES;
        arcforge_describe_cycles(&set, row);
#if ARCFORGE_RECORD_HAS_MODES
        describe_modes(&set, arcforge_describe_profiles(&set, scratch->profile, row), &scratch->vmd, row);
#else
        (void)arcforge_describe_profiles(&set, scratch->profile, row);
#endif
    }
    self->filled_frames = 0;
}
