/* How long a disturbance lasts and whether it comes back, from two profiles over the half-cycles. */
#include "arcforge_course.h"

#define WHOLE_LAG (PERIOD_Q8 / 256)
#define PART_LAG_Q8 (PERIOD_Q8 % 256)
#define FIRST_FRAME (WHOLE_LAG + 1)
#define TWO_CYCLES 4 /* segments */

static int32_t segment_start(int32_t segment)
{
    return FIRST_FRAME + segment * (FRAMES - FIRST_FRAME) / SEGMENTS;
}

/* log2 of the RMS change from a cycle before, Q8. */
static int32_t change_q8(const int16_t *samples, int32_t first, int32_t end)
{
    uint64_t energy_q16 = 0; /* under 2^12 terms of at most 2^48 */
    for (int32_t n = first; n < end; n++) {
        const int32_t before_q8 =
            samples[n - WHOLE_LAG] * (256 - PART_LAG_Q8) + samples[n - WHOLE_LAG - 1] * PART_LAG_Q8;
        energy_q16 += fixed_square(256 * samples[n] - before_q8);
    }
    return (arcforge_log2_q8(energy_q16) - arcforge_log2_q8((uint32_t)(end - first)) - 16 * 256) >> 1;
}

/* log2 of the largest second difference, Q8. It shows each strike once, where the change echoes it. */
static int32_t spike_q8(const int16_t *samples, int32_t first, int32_t end)
{
    int32_t largest = 0;
    for (int32_t n = first; n < end; n++) {
        const int32_t bend = fixed_abs(samples[n] - 2 * samples[n - 1] + samples[n - 2]);
        largest = bend > largest ? bend : largest;
    }
    /* Scaled up, so that no bend at all falls to the floor on any channel. */
    return arcforge_log2_q8((uint32_t)largest << 8) - 8 * 256;
}

/* The greatest height that more than `segments` values reach, by bisection; else the floor. */
static int16_t held_for(const int16_t *profile, int32_t segments, int32_t peak_q8)
{
    int32_t low = RATIO_FLOOR_Q8;
    int32_t high = peak_q8;
    while (low < high) {
        const int32_t middle = high - (high - low) / 2;
        int32_t reaching = 0;
        for (int32_t s = 0; s < SEGMENTS; s++) {
            reaching += profile[s] >= middle ? 1 : 0;
        }
        if (reaching > segments) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return (int16_t)low;
}

static void summarise(const int16_t *profile, int32_t peak_segment, int16_t *features)
{
    int16_t elsewhere = RATIO_FLOOR_Q8;
    int16_t end = RATIO_FLOOR_Q8;
    for (int32_t s = 0; s < SEGMENTS; s++) {
        if (fixed_abs(s - peak_segment) > TWO_CYCLES && profile[s] > elsewhere) {
            elsewhere = profile[s];
        }
        if (s >= 7 * SEGMENTS / 8 && profile[s] > end) {
            end = profile[s];
        }
    }
    const int16_t peak = profile[peak_segment];
    features[ARCFORGE_PROFILE_PEAK] = peak;
    features[ARCFORGE_PROFILE_TWO_CYCLES] = held_for(profile, TWO_CYCLES, peak);
    features[ARCFORGE_PROFILE_FOUR_CYCLES] = held_for(profile, 2 * TWO_CYCLES, peak);
    features[ARCFORGE_PROFILE_MEDIAN] = held_for(profile, SEGMENTS / 2, peak);
    features[ARCFORGE_PROFILE_ELSEWHERE] = elsewhere;
    features[ARCFORGE_PROFILE_END] = end;
}

/* `kind` is ARCFORGE_FEATURE_CHANGE or ARCFORGE_FEATURE_SPIKE. */
static place_t describe(const set_t *set, int32_t kind, int16_t *profile, int16_t *row)
{
    int32_t peak_q8 = INT32_MIN;
    int32_t peak_segment = 0;
    int32_t peak_phase = 0;
    for (int32_t s = 0; s < SEGMENTS; s++) {
        const int32_t first = segment_start(s);
        const int32_t end = segment_start(s + 1);
        profile[s] = RATIO_FLOOR_Q8;
        for (int32_t phase = 0; phase < set->phases; phase++) {
            const int16_t *samples = set->samples[phase];
            const int32_t amplitude_q8 =
                kind == ARCFORGE_FEATURE_CHANGE ? change_q8(samples, first, end) : spike_q8(samples, first, end);
            const int16_t height = ratio_q8(amplitude_q8, &set->whole[phase]);
            profile[s] = height > profile[s] ? height : profile[s];
            if (height > peak_q8) {
                peak_q8 = height;
                peak_segment = s;
                peak_phase = phase;
            }
        }
    }
    summarise(profile, peak_segment, row + kind);
    const place_t place = {peak_phase, segment_start(peak_segment)};
    return place;
}

place_t arcforge_describe_profiles(const set_t *set, int16_t *profile, int16_t *row)
{
    (void)describe(set, ARCFORGE_FEATURE_SPIKE, profile, row);
    return describe(set, ARCFORGE_FEATURE_CHANGE, profile, row);
}
