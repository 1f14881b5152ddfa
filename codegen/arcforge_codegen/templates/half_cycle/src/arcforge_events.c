/* A restrike is a sharp bend out of a quiet stretch, at a phase that changes each time. Profiles blur it,
 * so the two likeliest bends of each window are described on their own, in close-up. */
#include "arcforge_half_cycle.h"

#define STEP EVENT_STEP
#define WINDOW ARCFORGE_WINDOW_POINTS
/* The close-up reaches this far past an event, so the search lags the window by as much. */
#define LAG (3 * STEP)
/* The stretch over which the unrest before an event is taken, and its distance from the event. */
#define STRETCH (5 * STEP)
#define GUARD (2 * STEP)

/* The sum of the STEP points before `at`. */
static int32_t box(const int16_t *at)
{
    int32_t sum = 0;
    for (int32_t n = 1; n <= STEP; n++) {
        sum += at[-n];
    }
    return sum;
}

/* The second difference of three boxes, the last of which begins at `at`. Its size is below 2^16 * STEP. */
static int32_t bend(const int16_t *at)
{
    return box(at + STEP) - 2 * box(at) + box(at - STEP);
}

/* How bend() changes from `at` to the next point. */
static inline int32_t bend_change(const int16_t *at)
{
    return at[STEP] - 3 * (at[0] - at[-STEP]) - at[-2 * STEP];
}

static int32_t unrest_q8(const int16_t *from, int32_t count)
{
    uint32_t sum = (uint32_t)count;
    for (int32_t n = 0; n < count; n++) {
        sum += (uint32_t)fixed_abs(from[n] - 2 * from[n - 1] + from[n - 2]);
    }
    return arcforge_log2_q8(sum) - arcforge_log2_q8((uint32_t)count);
}

static void describe(const int16_t *window, int32_t place, int32_t calm, const cycle_t *cycle, int16_t *features)
{
    const int16_t *at = window + place;
    const int32_t phase = (place + 3 * WINDOW - cycle->trough) % (2 * WINDOW);
    const int32_t sign = phase < WINDOW ? 1 : -1;
    const int32_t box_level_q8 = cycle->level_q8 + arcforge_log2_q8(STEP);
    features[ARCFORGE_EVENT_PHASE] = (int16_t)(phase % WINDOW);
    features[ARCFORGE_EVENT_HEIGHT] =
        arcforge_compress(sign * (box(at - GUARD) - STEP * cycle->mean), box_level_q8 - 3 * 256);
    features[ARCFORGE_EVENT_CONTRAST] =
        (int16_t)(arcforge_log2_q8((uint64_t)fixed_abs(bend(at)) * STRETCH) - arcforge_log2_q8((uint32_t)calm));
    features[ARCFORGE_EVENT_UNREST_BEFORE] = (int16_t)(unrest_q8(at - GUARD - STRETCH, STRETCH) - cycle->level_q8);
    features[ARCFORGE_EVENT_UNREST_AFTER] = (int16_t)(unrest_q8(at + STEP, LAG - STEP) - cycle->level_q8);
    for (int32_t n = 0; n < ARCFORGE_EVENT_FEATURES - ARCFORGE_EVENT_SLOPES; n++) {
        const int16_t *end = at + LAG - n * STEP;
        features[ARCFORGE_EVENT_FEATURES - 1 - n] =
            arcforge_compress(sign * (box(end) - box(end - STEP)), box_level_q8 - 5 * 256);
    }
}

void arcforge_describe_events(const int16_t *window, const cycle_t *cycle, int16_t *features)
{
    /* Three running bends: at the place under test, and at both ends of the stretch before it. */
    const int16_t *first = window - LAG;
    int32_t here = bend(first);
    int32_t leaving = bend(first - GUARD - STRETCH);
    int32_t entering = leaving;
    /* A floor of a 64th of the RMS keeps the curve of a clean sine from standing out. Below 2^24. */
    int32_t calm = STRETCH * STEP * (1 + (cycle->rms >> 6));
    for (int32_t n = -GUARD - STRETCH; n < -GUARD; n++) {
        calm += fixed_abs(entering);
        entering += bend_change(first + n);
    }

    struct {
        int32_t place, size, calm;
    } largest = {-LAG, 0, calm}, starkest = largest;
    for (int32_t place = -LAG; place < WINDOW - LAG; place++) {
        const int16_t *at = window + place;
        const int32_t size = fixed_abs(here);
        if (size > largest.size) {
            largest.place = place, largest.size = size, largest.calm = calm;
        }
        if ((int64_t)size * starkest.calm > (int64_t)starkest.size * calm) {
            starkest.place = place, starkest.size = size, starkest.calm = calm;
        }
        calm += fixed_abs(entering) - fixed_abs(leaving);
        here += bend_change(at);
        entering += bend_change(at - GUARD);
        leaving += bend_change(at - GUARD - STRETCH);
    }
    describe(window, largest.place, largest.calm, cycle, features);
    describe(window, starkest.place, starkest.calm, cycle, features + ARCFORGE_EVENT_FEATURES);
}
