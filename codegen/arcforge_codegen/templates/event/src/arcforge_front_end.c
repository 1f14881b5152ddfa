/* From frames to traces, and from the trigger's records to features. */
#include "arcforge_front_end.h"

#include <string.h>

#include "arcforge_traces.h"

#define ONE_Q16 65536
#define POINT_RAIL 16384
/* A fifth of an octave. */
#define LASTING_SHIFT_Q8 51

void arcforge_front_end_init(arcforge_front_end_t *self)
{
    memset(self, 0, sizeof *self);
    self->next_point_q16 = ONE_Q16;
    self->filled_points = KEPT;
}

bool arcforge_front_end_ready(const arcforge_front_end_t *self)
{
    return self->filled_frames == WINDOW_FRAMES;
}

static void add_points(arcforge_front_end_t *self)
{
    static const int32_t gains_q16[ARCFORGE_TRACES] = TRACE_GAINS_Q16;
    int32_t averages[ARCFORGE_TRACES];
    for (int32_t t = 0; t < ARCFORGE_TRACES; t++) {
        /* The product is about 2^30 in size at the rails. */
        averages[t] = fixed_clamp((self->sums[t] * gains_q16[t] + ONE_Q16 / 2) >> 16, -POINT_RAIL, POINT_RAIL);
        self->sums[t] = 0;
    }
#if SUMS_CURRENTS
    averages[RESIDUAL_CURRENT] = (averages[0] + averages[1] + averages[2]) / 4;
#endif
    for (; self->next_point_q16 <= ONE_Q16; self->next_point_q16 += POINT_STEP_Q16) {
        for (int32_t t = 0; t < ARCFORGE_TRACES; t++) {
            const int32_t part = ((averages[t] - self->latest[t]) * (self->next_point_q16 >> 2) + 8192) >> 14;
            self->traces[t][self->filled_points] = (int16_t)(self->latest[t] + part);
        }
        self->filled_points++;
    }
    self->next_point_q16 -= ONE_Q16;
    memcpy(self->latest, averages, sizeof averages);
}

/* Put off until the next window begins, so that the caller can still read a record that has just ended. */
static void forget_oldest(arcforge_front_end_t *self)
{
    const int32_t dropped = self->filled_points - KEPT;
    for (int32_t t = 0; t < ARCFORGE_TRACES; t++) {
        memmove(self->traces[t], self->traces[t] + dropped, KEPT * sizeof(int16_t));
    }
    self->filled_points = KEPT;
    self->trigger.place -= self->trigger.place > 0 ? dropped : 0;
}

size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    static const uint8_t channels[ARCFORGE_TRACES] = TRACE_CHANNELS;
    const size_t room = (size_t)(WINDOW_FRAMES - self->filled_frames);
    const size_t taken = frames < room ? frames : room;
    if (self->filled_frames == 0 && taken > 0u) {
        forget_oldest(self);
    }
    for (size_t n = 0; n < taken; n++) {
        for (int32_t t = 0; t < ARCFORGE_TRACES; t++) {
            self->sums[t] += fixed_clamp(samples[n * CHANNELS + channels[t]], -ADC_RAIL, ADC_RAIL - 1);
        }
        if (++self->summed_frames == AVERAGED_FRAMES) {
            self->summed_frames = 0;
            add_points(self);
        }
    }
    self->filled_frames += (int32_t)taken;
    return taken;
}

/* The stream's first cycle stands in for what came before it. */
static void invent_history(arcforge_front_end_t *self)
{
    for (int32_t t = 0; t < ARCFORGE_TRACES; t++) {
        for (int32_t n = KEPT - 1; n >= 0; n--) {
            self->traces[t][n] = self->traces[t][n + CYCLE];
        }
    }
}

/* log2 of a trace's RMS at the record's end over that at its start. A residual may be mere noise, whose RMS
 * varies more, so its shift counts a quarter. */
static int32_t shift_q8(const arcforge_front_end_t *self, int32_t trace)
{
    const int16_t *const record = self->traces[trace] + self->record_start;
    const int32_t shift = arcforge_log2_q8((uint32_t)arcforge_cycle_rms(record + ARCFORGE_RECORD_POINTS - CYCLE)) -
                          arcforge_log2_q8((uint32_t)arcforge_cycle_rms(record));
    const bool is_residual = trace == RESIDUAL_VOLTAGE || (ARCFORGE_RESIDUAL_CURRENTS > 0 && trace == RESIDUAL_CURRENT);
    return is_residual ? shift / 4 : shift;
}

/* Whether this record takes back the lasting change of the one before, as the end of a long fault does. */
static bool undoes_the_last(arcforge_front_end_t *self)
{
    const bool undoes = fixed_abs(self->shift_q8) > LASTING_SHIFT_Q8 &&
                        fixed_abs(self->shift_q8 + shift_q8(self, self->shifted_trace)) < fixed_abs(self->shift_q8) / 2;
    self->shift_q8 = 0;
    for (int32_t t = 0; t < ARCFORGE_TRACES && !undoes; t++) {
        const int32_t shift = shift_q8(self, t);
        if (fixed_abs(shift) > fixed_abs(self->shift_q8)) {
            self->shift_q8 = shift;
            self->shifted_trace = t;
        }
    }
    return undoes;
}

void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *scratch,
                                int16_t *features)
{
    if (!self->has_history) {
        invent_history(self);
    }
    const record_t record = arcforge_trigger_scan(self, scratch->strengths);
    self->has_history = true;
    self->filled_frames = 0;
    memset(features, 0, ARCFORGE_ROWS * ARCFORGE_COLUMNS * sizeof *features);
    if (record.place > 0) {
        self->record_start = record.place - ARCFORGE_LEAD_POINTS;
        arcforge_describe(self, record.place, &scratch->vmd, features);
        features[ARCFORGE_REPORT_AGE] = (int16_t)(self->filled_points - record.place);
        features[ARCFORGE_REPORT_CONTINUES] = record.continues;
        features[ARCFORGE_REPORT_UNDOES] = undoes_the_last(self);
        features[ARCFORGE_REPORT_STRENGTH] = (int16_t)record.strength;
    }
}
