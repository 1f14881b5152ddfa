/* Fires when a trace's change from a cycle before leaps above its own background, so noise and drift of the
 * mains raise the threshold. A narrow sum of that change finds a spike, and a wide one a weak pulse in noise.
 * It also fires on a standing unbalance, which is all that shows of a steady fault from before the stream. */
#include "arcforge_traces.h"

#define WIDTHS ARCFORGE_TRIGGER_WIDTHS
#define AFTER_TRIGGER (ARCFORGE_RECORD_POINTS - ARCFORGE_LEAD_POINTS)
/* The background's memory, in points. */
#define MEMORY (4 * CYCLE)
#define BLOCK 16
/* So long without a disturbance ends an event. An intermittent fault strikes more often. */
#define CALM_POINTS (6 * CYCLE)
/* A later disturbance that is this many times stronger takes over a record, so a load's step hides no fault. */
#define TAKEOVER_RATIO 4
#define TAKEOVER_POINTS (CYCLE / 2)

/* Ringing has no sum to speak of, so it must keep the change's recent size at twice its background. */
#define RECENT_MEMORY 16

/* A sum over `points` must exceed two multiples, in quarters: of a single change's background, which suits
 * white noise, and of its own, which suits drift. It must also exceed a floor: 64ths of the trace's amplitude,
 * and counts of the ADC. */
static const struct {
    int32_t points, of_noise, of_own, of_amplitude, of_count;
} widths[WIDTHS] = {{1, 27, 0, 4, 3}, {4, 52, 14, 9, 6}, {16, 92, 11, 18, 12}};

static int32_t summed_change(const int16_t *last, int32_t points)
{
    int32_t sum = 0;
    for (int32_t n = 0; n < points; n++) {
        sum += change_at(last - n);
    }
    return sum;
}

static int32_t block_size(const int16_t *first, int32_t points)
{
    int32_t total = 0; /* at most 2^23 */
    for (int32_t n = 0; n < BLOCK; n++) {
        total += fixed_abs(summed_change(first + n, points));
    }
    return total;
}

/* From the quieter blocks of the first window alone, since an event may already lie in it. */
static void learn_background(const int16_t *trace, int32_t first, int32_t end, int32_t *background_q8)
{
    int32_t least = INT32_MAX;
    for (int32_t n = first; n + BLOCK <= end; n += BLOCK) {
        least = -larger(-least, -block_size(trace + n, 1));
    }
    for (int32_t w = 0; w < WIDTHS; w++) {
        int32_t total = 0;
        int32_t blocks = 0;
        for (int32_t n = first; n + BLOCK <= end; n += BLOCK) {
            if (block_size(trace + n, 1) <= 3 * least + BLOCK) {
                total += block_size(trace + n, widths[w].points);
                blocks++;
            }
        }
        background_q8[w] = total / larger(blocks, 1) * (256 / BLOCK);
    }
}

/* In the cycle before the window. Part of a residual current is the phase sensors' error, so theirs counts. */
static int32_t amplitude(const arcforge_front_end_t *self, int32_t trace)
{
    int32_t rms = arcforge_cycle_rms(self->traces[trace] + KEPT - CYCLE);
#if ARCFORGE_CURRENTS > 0 && ARCFORGE_RESIDUAL_CURRENTS > 0
    if (trace == RESIDUAL_CURRENT) {
        const int32_t octaves = fixed_clamp(RESIDUAL_UNIT_Q8 / 256, -8, 8);
        rms = fixed_clamp(arcforge_cycle_rms(self->traces[0] + KEPT - CYCLE) * 256 >> (8 + octaves), rms, 16384);
    }
#endif
    return rms * 3 / 2;
}

/* Raises the `strengths` of the points at which this trace is disturbed. Sums are below 2^19, and in Q8 2^27. */
static void watch(arcforge_front_end_t *self, int32_t trace, int32_t first, uint16_t *strengths)
{
    static const int32_t counts_q8[ARCFORGE_TRACES] = TRACE_COUNTS_Q8;
    const int16_t *const points = self->traces[trace];
    int32_t *const background_q8 = self->trigger.background_q8[trace];
    int32_t *const recent_q8 = &self->trigger.recent_q8[trace];
    const int32_t size = amplitude(self, trace);
    int32_t sums[WIDTHS];
    int32_t floors[WIDTHS];
    if (!self->has_history) {
        learn_background(points, first, self->filled_points, background_q8);
    }
    for (int32_t w = 0; w < WIDTHS; w++) {
        sums[w] = summed_change(points + first - 1, widths[w].points);
        floors[w] = size * widths[w].of_amplitude / 64 + counts_q8[trace] * widths[w].of_count / 256;
    }
    if (self->trigger.place == 0) {
        self->trigger.unit[trace] = larger((background_q8[0] >> 4) * widths[0].of_noise / 64, floors[0]);
    }
    for (int32_t n = first; n < self->filled_points; n++) {
        const int32_t change = change_at(points + n);
        const int32_t noise_q4 = background_q8[0] >> 4;
        *recent_q8 += (256 * fixed_abs(change) - *recent_q8) / RECENT_MEMORY;
        /* It lags, so a single spike would keep it up for a while. */
        bool leaps = *recent_q8 > larger(2 * background_q8[0], 128 * floors[0]) && 256 * fixed_abs(change) > *recent_q8;
        FIXED_UNROLL(3)
        for (int32_t w = 0; w < WIDTHS; w++) {
            sums[w] += change - change_at(points + n - widths[w].points);
            const int32_t usual_q6 = larger(noise_q4 * widths[w].of_noise, (background_q8[w] >> 4) * widths[w].of_own);
            const int32_t sum = fixed_abs(sums[w]);
            leaps = leaps || sum > larger(usual_q6 >> 6, floors[w]);
            /* Limited, so that spikes hardly raise it. */
            const int32_t limited_q8 = fixed_clamp(256 * sum, 0, 3 * background_q8[w] + counts_q8[trace]);
            background_q8[w] += (limited_q8 - background_q8[w]) / MEMORY;
        }
        if (leaps) {
            const int32_t strength = fixed_clamp(16 * fixed_abs(change) / self->trigger.unit[trace], 16, INT16_MAX);
            strengths[n - KEPT] = (uint16_t)larger(strengths[n - KEPT], strength);
        }
    }
}

#if ARCFORGE_VOLTAGES == 3 || (ARCFORGE_CURRENTS == 3 && ARCFORGE_RESIDUAL_CURRENTS > 0)
/* Whether the trace is a wave of the mains, and not the noise or pick-up on a dead feeder. */
static bool is_live(const arcforge_front_end_t *self, int32_t trace, int32_t place)
{
    static const int32_t counts_q8[ARCFORGE_TRACES] = TRACE_COUNTS_Q8;
    const int32_t least_q8 = 2 * self->trigger.background_q8[trace][0] + 16 * counts_q8[trace];
    return 256 * arcforge_cycle_rms(self->traces[trace] + place) > least_q8;
}
#endif

/* In the cycle from `place` on: an earthed phase, or a residual current over half of the largest phase's. */
static bool is_unbalanced(const arcforge_front_end_t *self, int32_t place)
{
#if ARCFORGE_VOLTAGES == 3
    const int32_t earthed = arcforge_earthed_phase(self, place);
    if (earthed >= 0 && is_live(self, FIRST_VOLTAGE + (earthed + 1) % 3, place)) {
        return true;
    }
#endif
#if ARCFORGE_CURRENTS == 3 && ARCFORGE_RESIDUAL_CURRENTS > 0
    int32_t largest = 0;
    for (int32_t phase = 0; phase < 3; phase++) {
        largest = larger(largest, arcforge_cycle_rms(self->traces[phase] + place));
    }
    const int32_t residual_q8 = arcforge_log2_q8((uint32_t)arcforge_cycle_rms(self->traces[RESIDUAL_CURRENT] + place));
    return is_live(self, RESIDUAL_CURRENT, place) &&
           residual_q8 + RESIDUAL_UNIT_Q8 + 256 > arcforge_log2_q8((uint32_t)largest);
#else
    (void)self;
    (void)place;
    return false;
#endif
}

record_t arcforge_trigger_scan(arcforge_front_end_t *self, uint16_t *strengths)
{
    arcforge_trigger_t *const trigger = &self->trigger;
    const int32_t first = self->has_history ? KEPT : KEPT + CYCLE;
    for (int32_t n = 0; n < ARCFORGE_MOST_WINDOW_POINTS; n++) {
        strengths[n] = 0;
    }
    for (int32_t trace = 0; trace < ARCFORGE_TRACES; trace++) {
        watch(self, trace, first, strengths);
    }
    if (!self->has_history) {
        trigger->calm_points = CALM_POINTS;
    }
    const bool was_unbalanced = trigger->is_unbalanced;
    trigger->is_unbalanced = is_unbalanced(self, first - CYCLE);
    if (trigger->is_unbalanced && !was_unbalanced) {
        strengths[first - KEPT] = (uint16_t)larger(strengths[first - KEPT], 16);
    }

    record_t ended = {0, 0, false};
    for (int32_t n = first; n < self->filled_points; n++) {
        const int32_t strength = strengths[n - KEPT];
        if (trigger->place == 0 && strength > 0) {
            trigger->place = n;
            trigger->strength = strength;
            trigger->continues = trigger->calm_points < CALM_POINTS || was_unbalanced;
        } else if (strength > TAKEOVER_RATIO * trigger->strength && n - trigger->place >= TAKEOVER_POINTS) {
            trigger->place = n;
        }
        /* A disturbance takes some points to reach its height, so it is weighed against those before it. */
        const bool is_first = n - trigger->place < TAKEOVER_POINTS;
        const int32_t earlier = n - CYCLE / 4 >= KEPT ? strengths[n - CYCLE / 4 - KEPT] : 0;
        trigger->strength = larger(trigger->strength, is_first ? strength : earlier);
        trigger->calm_points = strength > 0 ? 0 : fixed_clamp(trigger->calm_points + 1, 0, CALM_POINTS);
        if (trigger->place > 0 && n + 1 - trigger->place == AFTER_TRIGGER) {
            const record_t record = {trigger->place, trigger->strength, trigger->continues};
            ended = record;
            trigger->place = 0;
        }
    }
    return ended;
}
