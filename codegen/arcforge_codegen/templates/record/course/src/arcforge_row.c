#include "arcforge_course.h"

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

void arcforge_describe(const int16_t *const *phases, int32_t count, arcforge_front_end_scratch_t *scratch,
                       int16_t *row)
{
    set_t set = {0};
    set.phases = count;
    for (int32_t phase = 0; phase < count; phase++) {
        set.samples[phase] = phases[phase];
        set.whole[phase] = arcforge_moments(phases[phase], FRAMES);
    }
    arcforge_describe_cycles(&set, row);
#if ARCFORGE_RECORD_HAS_MODES
    describe_modes(&set, arcforge_describe_profiles(&set, scratch->profile, row), &scratch->vmd, row);
#else
    (void)arcforge_describe_profiles(&set, scratch->profile, row);
#endif
}
