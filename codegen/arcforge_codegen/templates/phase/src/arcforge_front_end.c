#include "arcforge_front_end.h"

#include <string.h>

#include "arcforge_phase.h"

#define FULL_AGE 31
/* 2^16 over the slip's knee, which is 16 in Q14. */
#define PER_SLIP_KNEE 4096U

void arcforge_front_end_init(arcforge_front_end_t *self)
{
    memset(self, 0, sizeof *self);
    /* Until the first reading, a window holds exactly one half-cycle of points. */
    for (size_t n = 0; n < 3; n++) {
        self->mains.advances_q16[n] = POINTS << 16;
    }
    self->width = arcforge_width_of(POINTS << 16);
    self->reciprocal = self->width.reciprocal;
    self->left_q16 = self->width.samples_q16;
}

bool arcforge_front_end_ready(const arcforge_front_end_t *self)
{
    return self->filled_frames == WINDOW_FRAMES;
}

static cycle_t measure_cycle(const int16_t *points, int32_t knee_floor_q4)
{
    int32_t sum = 0;
    uint64_t squares = 0;
    int32_t in_phase = 0; /* both below 2^23 * POINTS */
    int32_t quadrature = 0;
    for (int32_t phase = 0; phase < POINTS; phase++) {
        const int32_t first = points[phase];
        const int32_t second = points[phase + POINTS];
        sum += first + second;
        squares += (uint32_t)(first * first + second * second);
        in_phase += ((first - second) * arcforge_sine_q14[phase + POINTS / 2]) >> 6;
        quadrature += ((first - second) * arcforge_sine_q14[phase]) >> 6;
    }
    cycle_t cycle;
    cycle.mean = sum / CYCLE;
    cycle.rms = (int32_t)arcforge_sqrt((squares - fixed_square(sum) / CYCLE) / CYCLE);
    cycle.knee_q4 = knee_floor_q4 + cycle.rms / 32;
    cycle.per_knee = (1U << 20) / (uint32_t)cycle.knee_q4;
    cycle.fundamental.in_phase = in_phase / (64 * POINTS);
    cycle.fundamental.quadrature = quadrature / (64 * POINTS);
    cycle.fundamental.amplitude =
        (int32_t)arcforge_sqrt(fixed_square(cycle.fundamental.in_phase) + fixed_square(cycle.fundamental.quadrature));
    return cycle;
}

static int32_t measure_noise_q4(const int16_t *innovation)
{
    int32_t sum = 0;
    FIXED_UNROLL(4)
    for (int32_t place = 0; place < POINTS; place++) {
        sum += fixed_abs(innovation[place]);
    }
    return 16 * sum / POINTS + (KNEE_FLOOR_Q4 < 32 ? 16 : KNEE_FLOOR_Q4 / 2);
}

/* The half-cycle before the start is taken to be like the first, times `sign`. */
static void guess_earlier_half(int16_t *cycle, int32_t sign)
{
    for (int32_t place = 0; place < POINTS; place++) {
        cycle[place + POINTS] = (int16_t)(sign * cycle[place]);
    }
}

static void describe_level(arcforge_front_end_t *self, const cycle_t *cycle, int16_t *features)
{
    const int32_t level_q8 = arcforge_log2_q8((uint32_t)(16 * cycle->rms + cycle->knee_q4));
    const int32_t fundamental_q8 = arcforge_log2_q8((uint32_t)(4 * cycle->fundamental.amplitude + cycle->knee_q4));
    if (self->age == 0) {
        self->levels_q8[0] = level_q8;
        self->levels_q8[1] = level_q8;
    }
    features[ARCFORGE_FEATURE_LEVEL] = (int16_t)(level_q8 - 4 * 256 - AMPERE_LOG2_Q8);
    features[ARCFORGE_FEATURE_LEVEL_CHANGE_HALF] = (int16_t)(level_q8 - self->levels_q8[0]);
    features[ARCFORGE_FEATURE_LEVEL_CHANGE_CYCLE] = (int16_t)(level_q8 - self->levels_q8[1]);
    features[ARCFORGE_FEATURE_FUNDAMENTAL_SHARE] = (int16_t)(fundamental_q8 - level_q8);
    self->levels_q8[1] = self->levels_q8[0];
    self->levels_q8[0] = level_q8;
}

static void follow_mains(arcforge_front_end_t *self, const cycle_t *cycle, int16_t *features)
{
    const int32_t slip_q14 = self->age > 0 ? arcforge_track_mains(&self->mains, cycle) : 0;
    const int32_t advance_q16 = self->mains.advances_q16[0];
    self->width = arcforge_width_of(advance_q16);
    features[ARCFORGE_FEATURE_READINGS] = (int16_t)self->mains.count;
    features[ARCFORGE_FEATURE_SLIP] = (int16_t)companded(slip_q14, PER_SLIP_KNEE);
    features[ARCFORGE_FEATURE_MAINS_CENTIHERTZ] =
        (int16_t)(((advance_q16 >> 6) * MAINS_CENTIHERTZ + (NOMINAL_ADVANCE_Q16 >> 7)) / (NOMINAL_ADVANCE_Q16 >> 6));
}

#if ARCFORGE_HAS_VMD
static void describe_modes(const arcforge_front_end_t *self, const cycle_t *cycle, arcforge_vmd_scratch_t *scratch,
                           int16_t *modes)
{
    for (int32_t n = 0; n < ARCFORGE_VMD_LENGTH; n++) {
        const int32_t pair = self->cycle_change[(self->phase + 2 * n) & (POINTS - 1)] +
                             self->cycle_change[(self->phase + 2 * n + 1) & (POINTS - 1)];
        /* Their mean, in 256ths of a knee. The product is below 2^16 * 2^15. */
        scratch->block[n] = (pair * (int32_t)(cycle->per_knee / 2U)) >> 8;
    }
    arcforge_vmd_features(scratch, modes);
    for (int32_t k = 0; k < ARCFORGE_VMD_MODES; k++) {
        int16_t *const mode = modes + k * ARCFORGE_VMD_MODE_FEATURES;
        mode[ARCFORGE_VMD_PEAK_TO_PEAK] = (int16_t)(mode[ARCFORGE_VMD_PEAK_TO_PEAK] - 8 * 256);
        mode[ARCFORGE_VMD_RMS] = (int16_t)(mode[ARCFORGE_VMD_RMS] - 8 * 256);
        mode[ARCFORGE_VMD_SLIDING_RMS] = (int16_t)(mode[ARCFORGE_VMD_SLIDING_RMS] - 8 * 256);
    }
}
#endif

void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *scratch,
                                int16_t *features)
{
    if (self->age == 0) {
        guess_earlier_half(self->cycle, -1);
#if ARCFORGE_OTHER_CHANNELS
        for (int32_t number = 0; number < ARCFORGE_OTHER_CHANNELS; number++) {
            guess_earlier_half(self->others[number].cycle, number < ARCFORGE_HAS_VOLTAGE ? -1 : 1);
        }
#endif
#if ARCFORGE_HAS_VOLTAGE
        memset(self->voltage_change, 0, sizeof self->voltage_change);
#endif
    }
    scales_t scales;
    scales.current = measure_cycle(self->cycle, KNEE_FLOOR_Q4);
#if ARCFORGE_HAS_VOLTAGE
    scales.mains = measure_cycle(self->others[0].cycle, 16);
#else
    scales.mains = scales.current;
#endif
    scales.noise_q4 = measure_noise_q4(self->innovation);
    features[ARCFORGE_FEATURE_AGE] = (int16_t)self->age;
    features[ARCFORGE_FEATURE_NOISE] =
        (int16_t)(arcforge_log2_q8((uint32_t)scales.noise_q4) - 4 * 256 - AMPERE_LOG2_Q8);
    describe_level(self, &scales.current, features);
    follow_mains(self, &scales.mains, features);
    arcforge_write_trace(self, &scales, scratch->trace);
#if ARCFORGE_HAS_VMD
    describe_modes(self, &scales.current, &scratch->vmd, features + ARCFORGE_FEATURE_MODES);
#endif
    self->filled_frames = 0;
    self->age += self->age < FULL_AGE ? 1 : 0;
}
