/* Follows the mains frequency by the voltage, or by the current where that is all.
 *
 * Each window gives a reading: the points' own frequency, and what the fundamental gained on them. A load that
 * switches spoils two or three readings, so only the middle half of the latest ones counts. Readings are
 * absolute, so there is no loop to go unstable, and the first one already gives a lock. */
#include "arcforge_phase.h"

#define HALF_RADIAN_Q14 8192
/* 20861 is 2^16 / pi. */
#define POINTS_PER_RADIAN_Q6 ((POINTS * 20861 + 512) / 1024)
/* A reading may lie this far outside the range, since the first ones are off by some of their distance. */
#define READING_MARGIN_Q16 (NOMINAL_ADVANCE_Q16 / 50)

static int32_t angle_between(const arcforge_phasor_t *earlier, const arcforge_phasor_t *later)
{
    const int64_t along = (int64_t)earlier->in_phase * later->in_phase + (int64_t)earlier->quadrature * later->quadrature;
    const int64_t across = (int64_t)earlier->quadrature * later->in_phase - (int64_t)earlier->in_phase * later->quadrature;
    const int64_t size = across < 0 ? -across : across;
    int32_t angle_q14 = HALF_RADIAN_Q14;
    if (2 * size < along) {
        /* Two terms of the arctangent are within 0.1% over the mains' range. */
        const int32_t tangent_q14 = (int32_t)arcforge_quotient((uint64_t)size << 14, (uint64_t)along);
        angle_q14 = tangent_q14 - ((((tangent_q14 * tangent_q14) >> 14) * tangent_q14) >> 14) / 3;
    }
    return across < 0 ? -angle_q14 : angle_q14;
}

/* The fundamental holds a sixteenth of the power, which noise hardly ever does, and its size is steady. */
static bool is_readable(const arcforge_phasor_t *earlier, const cycle_t *cycle)
{
    const int32_t amplitude_q2 = cycle->fundamental.amplitude;
    return 5 * amplitude_q2 > 7 * cycle->rms + cycle->knee_q4 &&
           8 * fixed_abs(amplitude_q2 - earlier->amplitude) < amplitude_q2;
}

/* It takes the place of the oldest once the ring is full, and then moves to where it belongs. */
static void add_reading(arcforge_mains_t *mains, int32_t reading_q16)
{
    int32_t *const sorted = mains->sorted_q16;
    int32_t place = mains->count;
    if (place < ARCFORGE_MAINS_READINGS) {
        mains->count++;
    } else {
        for (place = 0; place < ARCFORGE_MAINS_READINGS - 1 && sorted[place] != mains->readings_q16[mains->next];) {
            place++;
        }
    }
    for (; place > 0 && sorted[place - 1] > reading_q16; place--) {
        sorted[place] = sorted[place - 1];
    }
    for (; place + 1 < mains->count && sorted[place + 1] < reading_q16; place++) {
        sorted[place] = sorted[place + 1];
    }
    sorted[place] = reading_q16;
    mains->readings_q16[mains->next] = reading_q16;
    mains->next = (mains->next + 1) % ARCFORGE_MAINS_READINGS;
}

static int32_t interquartile_mean(const int32_t *sorted, int32_t count)
{
    const int32_t dropped = (count + 1) / 4;
    int32_t total = 0; /* of at most 16 values below 2^24 */
    for (int32_t n = dropped; n < count - dropped; n++) {
        total += sorted[n];
    }
    return total / (count - 2 * dropped);
}

int32_t arcforge_track_mains(arcforge_mains_t *mains, const cycle_t *cycle)
{
    int32_t *const advances_q16 = mains->advances_q16;
    const int32_t slip_q14 = mains->last.amplitude > 0 ? angle_between(&mains->last, &cycle->fundamental) : 0;
    /* The two cycles that are compared span three windows, and both hold the middle one. */
    const int32_t own_q16 = (advances_q16[0] + 2 * advances_q16[1] + advances_q16[2]) / 4;
    const int32_t reading_q16 = own_q16 + slip_q14 * POINTS_PER_RADIAN_Q6 / 16;
    advances_q16[2] = advances_q16[1];
    advances_q16[1] = advances_q16[0];
    if (is_readable(&mains->last, cycle) && reading_q16 > LEAST_ADVANCE_Q16 - READING_MARGIN_Q16 &&
        reading_q16 < MOST_ADVANCE_Q16 + READING_MARGIN_Q16) {
        add_reading(mains, reading_q16);
        advances_q16[0] =
            fixed_clamp(interquartile_mean(mains->sorted_q16, mains->count), LEAST_ADVANCE_Q16, MOST_ADVANCE_Q16);
    }
    mains->last = cycle->fundamental;
    return slip_q14;
}
