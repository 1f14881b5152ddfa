/* Whether a disturbance clears: the last cycle against the first, and the cycles between against both. */
#include "arcforge_course.h"

#define CYCLE ((PERIOD_Q8 + 128) / 256)
#define LAST_CYCLE (FRAMES - CYCLE)
#define MOST_OCTAVES_Q8 (4 * 256)

static int32_t larger(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

/* log2(1 + 16 x): a few percent of a voltage then count beside a current that grows tenfold. */
static int16_t size_of(int32_t x_q8)
{
    return (int16_t)(arcforge_log2_q8((uint32_t)(16 + fixed_clamp(x_q8, 0, MOST_OCTAVES_Q8))) - 4 * 256);
}

moments_t arcforge_moments(const int16_t *samples, int32_t count)
{
    int32_t sum = 0; /* below 2^30 in size */
    uint64_t energy = 0;
    for (int32_t n = 0; n < count; n++) {
        sum += samples[n];
        energy += fixed_square(samples[n]);
    }
    const uint64_t spread = (uint32_t)count * energy - fixed_square(sum) + fixed_square(count);
    const moments_t moments = {sum, spread, (arcforge_log2_q8(spread) >> 1) - arcforge_log2_q8((uint32_t)count)};
    return moments;
}

/* The correlation of two cycles, which for sinusoids is the cosine of the angle between them. */
static int32_t cosine_q8(const int16_t *a, const int16_t *b)
{
    const moments_t of_a = arcforge_moments(a, CYCLE);
    const moments_t of_b = arcforge_moments(b, CYCLE);
    int64_t products = 0;
    for (int32_t n = 0; n < CYCLE; n++) {
        products += (int64_t)a[n] * b[n];
    }
    const int64_t covariance = CYCLE * products - (int64_t)of_a.sum * of_b.sum; /* at most 2^54 in size */
    const uint64_t norm = (uint64_t)arcforge_sqrt(of_a.spread) * arcforge_sqrt(of_b.spread);
    const int32_t size = (int32_t)arcforge_quotient((uint64_t)(covariance < 0 ? -covariance : covariance) << 8, norm);
    return covariance < 0 ? -size : size;
}

/* An earth fault moves the neutral and so these angles, which a sensor's gain does not. */
static int16_t skew(const set_t *set, int32_t first)
{
    int32_t worst_q8 = 0;
    for (int32_t a = 0; a < set->phases; a++) {
        for (int32_t b = 0; b < a; b++) {
            worst_q8 = larger(worst_q8, fixed_abs(cosine_q8(set->samples[a] + first, set->samples[b] + first) + 128));
        }
    }
    return size_of(worst_q8);
}

typedef struct {
    int32_t trend_q8;
    int32_t overshoot_q8;
    int32_t offset_q8;
} course_t;

static course_t follow(const int16_t *samples, const moments_t *whole)
{
    const moments_t start = arcforge_moments(samples, CYCLE);
    const moments_t end = arcforge_moments(samples + LAST_CYCLE, CYCLE);
    const int32_t upper_q8 = larger(start.level_q8, end.level_q8);
    const int32_t lower_q8 = start.level_q8 + end.level_q8 - upper_q8;
    int32_t overshoot_q8 = 0;
    int32_t highest_sum = start.sum;
    int32_t lowest_sum = highest_sum;
    for (int32_t s = 1; s <= SEGMENTS; s++) {
        const moments_t cycle = arcforge_moments(samples + s * LAST_CYCLE / SEGMENTS, CYCLE);
        overshoot_q8 = larger(overshoot_q8, larger(cycle.level_q8 - upper_q8, lower_q8 - cycle.level_q8));
        highest_sum = larger(highest_sum, cycle.sum);
        lowest_sum = -larger(-lowest_sum, -cycle.sum);
    }
    const int32_t range_q8 = arcforge_log2_q8((uint32_t)(highest_sum - lowest_sum)) - arcforge_log2_q8(CYCLE);
    const course_t course = {fixed_clamp(end.level_q8 - start.level_q8, -MOST_OCTAVES_Q8, MOST_OCTAVES_Q8),
                             overshoot_q8, ratio_q8(range_q8, whole)};
    return course;
}

void arcforge_describe_cycles(const set_t *set, int16_t *row)
{
    int32_t total_trend_q8 = 0;
    int32_t rise_q8 = -MOST_OCTAVES_Q8;
    int32_t fall_q8 = -MOST_OCTAVES_Q8;
    int32_t overshoot_q8 = 0;
    int32_t offset_q8 = RATIO_FLOOR_Q8;
    for (int32_t phase = 0; phase < set->phases; phase++) {
        const course_t course = follow(set->samples[phase], &set->whole[phase]);
        total_trend_q8 += course.trend_q8;
        rise_q8 = larger(rise_q8, course.trend_q8);
        fall_q8 = larger(fall_q8, -course.trend_q8);
        overshoot_q8 = larger(overshoot_q8, course.overshoot_q8);
        offset_q8 = larger(offset_q8, course.offset_q8);
    }
    row[ARCFORGE_FEATURE_TREND] = (int16_t)(total_trend_q8 / set->phases);
    row[ARCFORGE_FEATURE_LASTING] = size_of(larger(rise_q8, fall_q8));
    row[ARCFORGE_FEATURE_PASSING] = size_of(overshoot_q8);
    row[ARCFORGE_FEATURE_SPLIT] = size_of(rise_q8 + fall_q8);
    row[ARCFORGE_FEATURE_OFFSET] = (int16_t)offset_q8;
    row[ARCFORGE_FEATURE_SKEW_START] = skew(set, 0);
    row[ARCFORGE_FEATURE_SKEW_END] = skew(set, LAST_CYCLE);
}
