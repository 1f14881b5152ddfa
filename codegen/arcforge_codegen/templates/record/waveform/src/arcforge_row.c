#include "arcforge_record.h"

#define STEPS ARCFORGE_WAVEFORM_STEPS
#define STEP_FRAMES ARCFORGE_WAVEFORM_STEP_FRAMES
#define FIRST_FRAME (FRAMES - STEPS * STEP_FRAMES)
#define UNIT 127

/* In quarter counts. A term is at most 2^19 in size, so a sum of up to 32 times UNIT fits 31 bits. */
static void sum_step(const int16_t *samples, int32_t first, int32_t *sums)
{
    sums[ARCFORGE_TRACE_CURRENT] = sums[ARCFORGE_TRACE_ADDED] = sums[ARCFORGE_TRACE_BEND] = 0;
    for (int32_t n = first; n < first + STEP_FRAMES; n++) {
        sums[ARCFORGE_TRACE_CURRENT] += 4 * samples[n];
        sums[ARCFORGE_TRACE_ADDED] += 4 * samples[n] - interpolate_q8(samples, 256 * n % PERIOD_Q8) / 64;
        sums[ARCFORGE_TRACE_BEND] += 4 * fixed_abs(samples[n] - 2 * samples[n - 1] + samples[n - 2]);
    }
}

/* The sum of largest size, with its sign. It is at least a count a frame in size, so it can divide. */
static int32_t extreme(const arcforge_front_end_scratch_t *scratch, int32_t trace)
{
    int32_t found = 4 * STEP_FRAMES;
    for (int32_t step = 0; step < STEPS; step++) {
        const int32_t sum = scratch->sums[step][trace];
        found = fixed_abs(sum) > fixed_abs(found) ? sum : found;
    }
    return found;
}

void arcforge_describe(const int16_t *const *phases, int32_t count, arcforge_front_end_scratch_t *scratch,
                       int16_t *row)
{
    (void)count;
    for (int32_t step = 0; step < STEPS; step++) {
        sum_step(phases[0], FIRST_FRAME + step * STEP_FRAMES, scratch->sums[step]);
    }
    const int32_t added = extreme(scratch, ARCFORGE_TRACE_ADDED);
    const int32_t current = fixed_abs(extreme(scratch, ARCFORGE_TRACE_CURRENT)) * (added < 0 ? -1 : 1);
    for (int32_t step = 0; step < STEPS; step++) {
        const int32_t *const sums = scratch->sums[step];
        int16_t *const traces = row + step * ARCFORGE_TRACES;
        const uint64_t bend = (uint32_t)fixed_clamp(sums[ARCFORGE_TRACE_BEND], 0, fixed_abs(added));
        traces[ARCFORGE_TRACE_CURRENT] = (int16_t)(UNIT * sums[ARCFORGE_TRACE_CURRENT] / current);
        traces[ARCFORGE_TRACE_ADDED] = (int16_t)(UNIT * sums[ARCFORGE_TRACE_ADDED] / added);
        traces[ARCFORGE_TRACE_BEND] = (int16_t)arcforge_sqrt(arcforge_quotient(UNIT * UNIT * bend, (uint32_t)fixed_abs(added)));
    }
}
