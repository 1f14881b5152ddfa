/* A restrike is a sharp bend out of a quiet stretch, at a phase that changes each time. Profiles blur it,
 * so the likeliest bends of each window are described on their own, in close-up, together with their
 * echoes one cycle earlier. */
#include "arcforge_half_cycle.h"

#define STEP ARCFORGE_EVENT_STEP
#define FINE_STEP ((STEP + 1) / 2)
#define WINDOW ARCFORGE_WINDOW_POINTS
/* The close-up reaches this far past an event, so the search lags the window by as much. */
#define LAG (3 * STEP)
/* The stretch over which the unrest before an event is taken, and its distance from the event. */
#define STRETCH (5 * STEP)
#define GUARD (2 * STEP)
/* How far a healthy load's edge may move in a cycle, and how far its echo is sought. */
#define JITTER STEP
#define ECHO_REACH (WINDOW / 4)

/* The sum of the `step` points before `at`. */
static inline int32_t box(const int16_t *at, int32_t step)
{
    int32_t sum = 0;
    for (int32_t n = 1; n <= step; n++) {
        sum += at[-n];
    }
    return sum;
}

/* A bend is the second difference of three boxes, the last of which begins at the point. It is below
 * 2^16 times the step, which is at most 4, and is scaled down to fit 16 bits. */
static inline void trace_bends(const int16_t *at, int32_t step, int32_t count, int16_t *bends)
{
    int32_t bend = box(at + step, step) - 2 * box(at, step) + box(at - step, step);
    FIXED_UNROLL(2)
    for (int32_t n = 0; n < count; n++) {
        bends[n] = (int16_t)(bend >> (step > 2 ? 3 : 2));
        bend += at[n + step] - 3 * (at[n] - at[n - step]) - at[n - 2 * step];
    }
}

/* The place of the largest of WINDOW bends. */
static int32_t find_largest(const int16_t *bends)
{
    int32_t best = 0; /* the size above the place, so that one comparison keeps both */
    FIXED_UNROLL(2)
    for (int32_t n = 0; n < WINDOW; n++) {
        const int32_t candidate = fixed_abs(bends[n]) * 256 + n;
        best = candidate > best ? candidate : best;
    }
    return best & 255;
}

/* The place of the largest bend relative to the stretch before it. `least` is added to each of those. */
static int32_t find_starkest(const int16_t *bends, int32_t least)
{
    int32_t unrest = STRETCH * least;
    for (int32_t n = -GUARD - STRETCH; n < -GUARD; n++) {
        unrest += fixed_abs(bends[n]);
    }
    int32_t best = 0;
    int32_t place = 0;
    for (int32_t n = 0; n < WINDOW; n++) {
        const int32_t contrast = fixed_abs(bends[n]) * 4096 / unrest;
        if (contrast > best) {
            best = contrast;
            place = n;
        }
        unrest += fixed_abs(bends[n - GUARD]) - fixed_abs(bends[n - GUARD - STRETCH]);
    }
    return place;
}

/* The place where a bend most exceeds those around the same place a cycle earlier. */
static int32_t find_newest(const int16_t *bends, const int16_t *echoes)
{
    int32_t best = INT32_MIN;
    int32_t place = 0;
    for (int32_t n = 0; n < WINDOW; n++) {
        const int32_t before = fixed_abs(echoes[n - JITTER]);
        const int32_t there = fixed_abs(echoes[n]);
        const int32_t after = fixed_abs(echoes[n + JITTER]);
        const int32_t sides = before > after ? before : after;
        const int32_t excess = 2 * fixed_abs(bends[n]) - 3 * (there > sides ? there : sides);
        if (excess > best) {
            best = excess;
            place = n;
        }
    }
    return place;
}

static int32_t unrest_q8(const int16_t *from, int32_t count)
{
    uint32_t sum = (uint32_t)count;
    for (int32_t n = 0; n < count; n++) {
        sum += (uint32_t)fixed_abs(from[n] - 2 * from[n - 1] + from[n - 2]);
    }
    return arcforge_log2_q8(sum) - arcforge_log2_q8((uint32_t)count);
}

static int16_t ratio_q8(int32_t numerator, int32_t denominator)
{
    const int32_t above_q8 = arcforge_log2_q8((uint32_t)(numerator > 0 ? numerator + 1 : 1));
    return (int16_t)fixed_clamp(above_q8 - arcforge_log2_q8((uint32_t)denominator + 1), -1024, 1536);
}

/* `bend` and `echo` point at the event and at the same place a cycle earlier. */
static void describe_echo(const int16_t *bend, const int16_t *echo, int16_t *features)
{
    /* An event found at the finer scale may lie a little off the peak at this one. */
    int32_t peak = 0;
    for (int32_t n = -FINE_STEP; n <= FINE_STEP; n++) {
        peak = fixed_abs(bend[n]) > fixed_abs(bend[peak]) ? n : peak;
    }
    const int32_t size = fixed_abs(bend[peak]);
    const int32_t sign = bend[peak] < 0 ? -1 : 1;
    int32_t best = INT32_MIN;
    int32_t nearby = 0;
    for (int32_t n = -ECHO_REACH; n <= ECHO_REACH; n++) {
        const int32_t like = sign * echo[n];
        if (like > best) {
            best = like;
            nearby = n;
        }
    }
    int32_t unrest = 0;
    for (int32_t n = -GUARD - STRETCH; n < -GUARD; n++) {
        unrest += fixed_abs(bend[n]);
    }
    features[ARCFORGE_EVENT_CONTRAST] = ratio_q8(size * STRETCH, unrest + STRETCH);
    features[ARCFORGE_EVENT_ECHO_IN_PLACE] = ratio_q8(sign * echo[peak], size);
    features[ARCFORGE_EVENT_ECHO_NEARBY] = ratio_q8(best, size);
    features[ARCFORGE_EVENT_ECHO_DISTANCE] = ratio_q8(fixed_abs(nearby - peak), 0);
}

static void describe_shape(const int16_t *window, int32_t place, const cycle_t *cycle, int16_t *features)
{
    const int16_t *at = window + place;
    const int32_t phase = (place + 3 * WINDOW - cycle->trough) % (2 * WINDOW);
    const int32_t sign = phase < WINDOW ? 1 : -1;
    const int32_t box_level_q8 = cycle->level_q8 + arcforge_log2_q8(STEP);
    features[ARCFORGE_EVENT_PHASE] = (int16_t)(phase % WINDOW);
    features[ARCFORGE_EVENT_HEIGHT] =
        arcforge_compress(sign * (box(at - GUARD, STEP) - STEP * cycle->mean), box_level_q8 - 3 * 256);
    features[ARCFORGE_EVENT_UNREST_BEFORE] = (int16_t)(unrest_q8(at - GUARD - STRETCH, STRETCH) - cycle->level_q8);
    features[ARCFORGE_EVENT_UNREST_AFTER] = (int16_t)(unrest_q8(at + STEP, LAG - STEP) - cycle->level_q8);
    for (int32_t n = 0; n < ARCFORGE_EVENT_FEATURES - ARCFORGE_EVENT_SLOPES; n++) {
        const int16_t *end = at + LAG - n * STEP;
        features[ARCFORGE_EVENT_FEATURES - 1 - n] =
            arcforge_compress(sign * (box(end, STEP) - box(end - STEP, STEP)), box_level_q8 - 5 * 256);
    }
}

void arcforge_describe_events(const int16_t *window, const cycle_t *cycle, arcforge_front_end_scratch_t *scratch,
                              int16_t *features)
{
    const int16_t *first = window - LAG;
    int16_t *bends = scratch->events.bends + GUARD + STRETCH;
    int16_t *echoes = scratch->events.echoes + ECHO_REACH;

    trace_bends(first - GUARD - STRETCH, FINE_STEP, GUARD + STRETCH + WINDOW, scratch->events.bends);
    /* The least unrest keeps the curve of a clean sine, and the converter's steps, from standing out. */
    const int32_t starkest = find_starkest(bends, 2 + (cycle->rms >> 9));
    trace_bends(first - GUARD - STRETCH, STEP, GUARD + STRETCH + WINDOW + FINE_STEP, scratch->events.bends);
    trace_bends(first - cycle->period - ECHO_REACH, STEP, WINDOW + 2 * ECHO_REACH, scratch->events.echoes);

    const int32_t places[] = {find_largest(bends), starkest, find_newest(bends, echoes)};
    for (size_t event = 0; event < sizeof places / sizeof places[0]; event++) {
        int16_t *event_features = features + event * ARCFORGE_EVENT_FEATURES;
        describe_echo(bends + places[event], echoes + places[event], event_features);
        describe_shape(window, places[event] - LAG, cycle, event_features);
    }
}
