/* What the parts of a course row share. */
#ifndef ARCFORGE_COURSE_H
#define ARCFORGE_COURSE_H

#include "arcforge_record.h"

#define SEGMENTS ARCFORGE_RECORD_SEGMENTS
/* Below this, a ratio to a channel's RMS tells of the sensor's noise and the mains' drift, not the event. */
#define RATIO_FLOOR_Q8 (-6 * 256)

/* Of a stretch of one channel. */
typedef struct {
    int32_t sum;
    uint64_t spread;  /* count^2 times (the variance + 1), so below 2^60 and never 0 */
    int32_t level_q8; /* log2 of the RMS about the mean, with that same floor of one count */
} moments_t;

typedef struct {
    int32_t phases;
    const int16_t *samples[MOST_PHASES];
    moments_t whole[MOST_PHASES];
} set_t;

/* Where a profile peaks. */
typedef struct {
    int32_t phase;
    int32_t frame;
} place_t;

/* log2 of `amplitude` over a channel's RMS, both given as log2 in Q8. */
static inline int16_t ratio_q8(int32_t amplitude_q8, const moments_t *whole)
{
    return (int16_t)fixed_clamp(amplitude_q8 - whole->level_q8, RATIO_FLOOR_Q8, INT16_MAX);
}

moments_t arcforge_moments(const int16_t *samples, int32_t count);

/* Writes the features of both profiles into `row`, and returns the place of the largest change. */
place_t arcforge_describe_profiles(const set_t *set, int16_t *profile, int16_t *row);

/* Writes the features that compare whole cycles, from the trend to the skews. */
void arcforge_describe_cycles(const set_t *set, int16_t *row);

#endif
