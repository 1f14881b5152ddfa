/* A record as the grid of features that arcforge_front_end.h describes. Places count from the trigger, and
 * sizes are log2 in Q8, so that a ratio is a difference. */
#include "arcforge_traces.h"

#define HALF (CYCLE / 2)
#define FIRST (-CYCLE)
#define END (FIRST + ARCFORGE_ROWS * HALF)
/* The two cycles that stand for the feeder before the event. They end early, since a trigger may be late. */
#define LEAD_IN (-2 * CYCLE - CYCLE / 4)
#define MEASURES 3
#define MEASURED_TRACES (ARCFORGE_VOLTAGES == 3 ? RESIDUAL_VOLTAGE : ARCFORGE_TRACES)
/* A voltage that falls by this share marks the faulted phase. */
#define CLEAR_DROP_Q8 26

typedef struct {
    const int16_t *points; /* at the trigger */
    int32_t mean;          /* of the lead-in, as is the next */
    int32_t rms;
    int32_t scale;       /* that RMS, or more if the feeder was dead then */
    int32_t peak_change; /* the largest in the record */
    int32_t unit_q8;
} trace_t;

static int32_t size_q8(int32_t value)
{
    return arcforge_log2_q8((uint32_t)value);
}

/* Of the RMS of half a cycle's values. */
static int32_t half_rms_q8(uint64_t energy)
{
    return (arcforge_log2_q8(energy + 1u) - size_q8(HALF)) / 2;
}

static int16_t to_int8(int32_t value)
{
    return (int16_t)fixed_clamp(value, -127, 127);
}

/* 16 steps an octave, from a 256th at -64 to 1 at 64. */
static int16_t share_feature(int32_t ratio_q8)
{
    return (int16_t)fixed_clamp(ratio_q8 / 16 + 64, -64, 127);
}

/* A root, so that a few percent of a voltage count beside a current that grows thirtyfold. */
static int16_t trend_feature(int32_t ratio_q8)
{
    const int32_t root = (int32_t)arcforge_sqrt((uint32_t)(12 * fixed_abs(ratio_q8)));
    return to_int8(ratio_q8 < 0 ? -root : root);
}

static int32_t bend_at(const int16_t *point)
{
    return fixed_abs(point[0] - 2 * point[-1] + point[-2]);
}

/* Twice the lead-in's value at the same angle of the mains. */
static int32_t twice_lead_in(const trace_t *trace, int32_t n)
{
    const int16_t *const first = trace->points + LEAD_IN + (n - LEAD_IN) % CYCLE;
    return first[0] + first[CYCLE];
}

static trace_t survey(const int16_t *points, int32_t unit_q8)
{
    const int16_t *const lead_in = points + LEAD_IN;
    trace_t trace = {points, 0, 0, 0, 1, unit_q8};
    trace.mean = (arcforge_cycle_mean(lead_in) + arcforge_cycle_mean(lead_in + CYCLE)) / 2;
    trace.rms = larger((arcforge_cycle_rms(lead_in) + arcforge_cycle_rms(lead_in + CYCLE)) / 2, 1);
    const int32_t last_rms = arcforge_cycle_rms(points + END - CYCLE);
    trace.scale = last_rms > 8 * trace.rms ? last_rms : trace.rms;
    for (int32_t n = FIRST; n < END; n++) {
        trace.peak_change = larger(trace.peak_change, fixed_abs(change_at(points + n)));
    }
    return trace;
}

/* Turns the phases so that `first` leads. */
static void rotate(trace_t *phases, int32_t count, int32_t first)
{
    for (; count > 1 && first > 0; first--) {
        const trace_t leaving = phases[0];
        for (int32_t phase = 1; phase < count; phase++) {
            phases[phase - 1] = phases[phase];
        }
        phases[count - 1] = leaving;
    }
}

/* By what share of its amplitude a voltage falls towards zero just after the trigger. */
static int32_t drop_q8(const trace_t *voltage)
{
    int64_t sum = 0;
    for (int32_t n = 0; n < CYCLE / 8; n++) {
        const int32_t before = twice_lead_in(voltage, n) / 2;
        sum += (int64_t)(before - voltage->points[n]) * (before - voltage->mean);
    }
    const uint64_t norm = fixed_square(voltage->scale) * (CYCLE / 4);
    return sum > 0 ? (int32_t)arcforge_quotient((uint64_t)sum << 8, norm) : 0;
}

/* Puts the faulted phase first, and returns it: from 1, or 0 if there are not three to choose from. */
static int32_t sort_phases(trace_t *traces, int32_t earthed_before)
{
    int32_t by_current = 0;
    for (int32_t phase = 1; phase < ARCFORGE_CURRENTS; phase++) {
        by_current = traces[phase].peak_change > traces[by_current].peak_change ? phase : by_current;
    }
    int32_t by_voltage = larger(earthed_before, 0);
    int32_t deepest_q8 = earthed_before < 0 ? 0 : INT32_MAX;
    for (int32_t phase = 0; phase < ARCFORGE_VOLTAGES; phase++) {
        const int32_t drop = drop_q8(&traces[FIRST_VOLTAGE + phase]);
        by_voltage = drop > deepest_q8 ? phase : by_voltage;
        deepest_q8 = larger(deepest_q8, drop);
    }
    rotate(traces, ARCFORGE_CURRENTS, by_current);
    rotate(traces + FIRST_VOLTAGE, ARCFORGE_VOLTAGES, by_voltage);
#if ARCFORGE_VOLTAGES == 3 && ARCFORGE_CURRENTS == 3
    /* Downstream of a fault, the currents hardly tell its phase. */
    return 1 + (deepest_q8 >= CLEAR_DROP_Q8 ? by_voltage : by_current);
#elif ARCFORGE_VOLTAGES == 3
    return 1 + by_voltage;
#else
    return ARCFORGE_CURRENTS == 3 ? 1 + by_current : 0;
#endif
}

/* `whole_q8` is what its changes and spikes are shares of. */
static void write_measures(const trace_t *trace, int32_t whole_q8, int16_t *column)
{
    for (int32_t row = 0; row < ARCFORGE_ROWS; row++, column += ARCFORGE_COLUMNS) {
        const int16_t *const points = trace->points + FIRST + row * HALF;
        uint64_t energy = 0;
        uint64_t change = 0;
        int32_t spike = 0;
        for (int32_t n = 0; n < HALF; n++) {
            energy += fixed_square(points[n] - trace->mean);
            change += fixed_square(change_at(points + n));
            spike = larger(spike, bend_at(points + n));
        }
        column[0] = trend_feature(half_rms_q8(energy) - size_q8(trace->rms));
        column[1] = share_feature(half_rms_q8(change) + trace->unit_q8 - whole_q8);
        column[2] = share_feature(size_q8(spike) + trace->unit_q8 - whole_q8);
    }
}

/* Four times the mean of what the event adds to two points, so below 2^17 in size. */
static int32_t added_pair(const trace_t *trace, int32_t n)
{
    return 2 * (trace->points[n] + trace->points[n + 1]) - twice_lead_in(trace, n) - twice_lead_in(trace, n + 1);
}

/* Returns the largest of `added_pair`, whose sign is taken for positive. */
static int32_t write_shape(const trace_t *trace, int16_t *grid)
{
    int32_t extreme = 4;
    int32_t peak = 1;
    for (int32_t n = FIRST; n < END; n += 2) {
        const int32_t added = added_pair(trace, n);
        extreme = fixed_abs(added) > fixed_abs(extreme) ? added : extreme;
        peak = larger(peak, fixed_abs(trace->points[n] - trace->mean));
    }
    for (int32_t row = 0; row < ARCFORGE_ROWS; row++, grid += ARCFORGE_COLUMNS) {
        const int32_t first = FIRST + row * HALF;
        int32_t sums[2] = {0, 0};
        int32_t bends = 0;
        for (int32_t n = 0; n < HALF; n++) {
            sums[2 * n / HALF] += trace->points[first + n] - trace->mean;
            bends += bend_at(trace->points + first + n);
        }
        for (int32_t n = 0; n < HALF / 2; n++) {
            grid[ARCFORGE_COLUMN_ADDED + n] = (int16_t)(127 * added_pair(trace, first + 2 * n) / extreme);
        }
        for (int32_t n = 0; n < 2; n++) {
            grid[ARCFORGE_COLUMN_WAVE + n] = to_int8(127 * sums[n] / (HALF / 2 * (extreme < 0 ? -peak : peak)));
        }
        grid[ARCFORGE_COLUMN_ROUGHNESS] = share_feature(size_q8(bends) - size_q8(fixed_abs(extreme) * 2));
    }
    return extreme;
}

#if ARCFORGE_VOLTAGES == 3
static void write_angles(const trace_t *voltages, int16_t *grid)
{
    for (int32_t row = 0; row < ARCFORGE_ROWS; row++, grid += ARCFORGE_COLUMNS) {
        const int32_t first = FIRST + (row - 1) * HALF;
        for (int32_t phase = 0; phase < 3; phase++) {
            const int32_t cosine_q8 =
                arcforge_cosine_q8(voltages[(phase + 1) % 3].points + first, voltages[(phase + 2) % 3].points + first);
            grid[ARCFORGE_COLUMN_ANGLES + phase] = to_int8((cosine_q8 + 128) / 3);
        }
    }
}
#endif

#if ARCFORGE_VOLTAGES == 3 || ARCFORGE_RESIDUAL_VOLTAGES > 0
/* In Q8 of a phase's RMS, each taken by its own sensor's gain. A measured one has only its own size to go by. */
static int32_t neutral_q8(const trace_t *traces, int32_t n)
{
#if ARCFORGE_VOLTAGES == 3
    int32_t sum = 0;
    for (const trace_t *phase = traces + FIRST_VOLTAGE; phase < traces + RESIDUAL_VOLTAGE; phase++) {
        sum += 256 * (phase->points[n] - phase->mean) / phase->scale;
    }
    return sum / 3;
#else
    const trace_t *const residual = traces + RESIDUAL_VOLTAGE;
    return 256 * (residual->points[n] - residual->mean) / larger(residual->rms, residual->peak_change / 2);
#endif
}

static void write_neutral(const trace_t *traces, int16_t *grid)
{
    int32_t opening = 0;
    for (int32_t n = 0; n < CYCLE / 8; n++) {
        opening += neutral_q8(traces, n) - neutral_q8(traces, n - CYCLE);
    }
    for (int32_t row = 0; row < ARCFORGE_ROWS; row++, grid += ARCFORGE_COLUMNS) {
        uint64_t energy = 0;
        for (int32_t part = 0; part < 4; part++) {
            int32_t sum = 0; /* below 2^26 in size */
            for (int32_t n = 0; n < HALF / 4; n++) {
                const int32_t value_q8 = neutral_q8(traces, FIRST + row * HALF + part * HALF / 4 + n);
                sum += value_q8;
                energy += fixed_square(value_q8);
            }
            grid[ARCFORGE_COLUMN_NEUTRAL + part] = to_int8((opening < 0 ? -sum : sum) / HALF);
        }
        grid[ARCFORGE_COLUMN_NEUTRAL + 4] = share_feature(2 * (half_rms_q8(energy) - size_q8(256)));
    }
}
#endif

static void write_modes(const trace_t *trace, int32_t whole_q8, arcforge_vmd_scratch_t *scratch, int16_t *grid)
{
    int16_t features[ARCFORGE_VMD_MODES * ARCFORGE_VMD_MODE_FEATURES];
    for (int32_t n = 0; n < ARCFORGE_VMD_LENGTH; n++) {
        scratch->block[n] = trace->points[FIRST + n] - trace->mean;
    }
    arcforge_vmd_features(scratch, features);
    for (int32_t f = 0; f < ARCFORGE_VMD_MODES * ARCFORGE_VMD_MODE_FEATURES; f++) {
        int32_t value;
        switch (f % ARCFORGE_VMD_MODE_FEATURES) {
        case ARCFORGE_VMD_ZERO_CROSSINGS:
            value = features[f] / 4 - 64;
            break;
        case ARCFORGE_VMD_ENERGY_SHARE:
            value = features[f] / 40 + 64;
            break;
        case ARCFORGE_VMD_CENTRE:
            value = features[f] / 256 - 64;
            break;
        default:
            value = share_feature(features[f] - whole_q8);
            break;
        }
        grid[f % ARCFORGE_ROWS * ARCFORGE_COLUMNS + ARCFORGE_COLUMN_MODES + f / ARCFORGE_ROWS] = to_int8(value);
    }
}

void arcforge_describe(const arcforge_front_end_t *self, int32_t place, arcforge_vmd_scratch_t *scratch,
                       int16_t *grid)
{
    trace_t traces[ARCFORGE_TRACES];
    /* Of the currents, and of the voltages: the largest RMS before the event, and the largest change. */
    int32_t load_q8[2] = {INT16_MIN, INT16_MIN};
    int32_t peak_q8[2] = {INT16_MIN, INT16_MIN};
    for (int32_t t = 0; t < ARCFORGE_TRACES; t++) {
        const bool is_voltage = t >= FIRST_VOLTAGE;
        const trace_t trace = survey(self->traces[t] + place, t >= RESIDUAL_CURRENT && !is_voltage ? RESIDUAL_UNIT_Q8 : 0);
        traces[t] = trace;
        if (t < MEASURED_TRACES) {
            load_q8[is_voltage] = larger(load_q8[is_voltage], size_q8(trace.rms) + trace.unit_q8);
            peak_q8[is_voltage] = larger(peak_q8[is_voltage], size_q8(trace.peak_change) + trace.unit_q8);
        }
    }
    grid[ARCFORGE_REPORT_PHASE] = (int16_t)sort_phases(traces, arcforge_earthed_phase(self, place + LEAD_IN + CYCLE));

    for (int32_t t = 0; t < MEASURED_TRACES; t++) {
        const trace_t *const trace = &traces[t];
        const bool is_voltage = t >= FIRST_VOLTAGE;
        /* A phase voltage has a size of its own. A load current says nothing of a fault's. */
        const int32_t own_q8 = size_q8(t < RESIDUAL_VOLTAGE ? trace->scale : trace->peak_change);
        write_measures(trace, is_voltage ? own_q8 : peak_q8[0], grid + ARCFORGE_COLUMN_MEASURES + MEASURES * t);
        int16_t *const summary = grid + ARCFORGE_COLUMN_SUMMARY + ARCFORGE_COLUMNS * (is_voltage ? 4 + t - FIRST_VOLTAGE : t);
        summary[0] = trend_feature(size_q8(trace->rms) + trace->unit_q8 - load_q8[is_voltage]);
        summary[8 * ARCFORGE_COLUMNS] = to_int8((size_q8(trace->peak_change) - size_q8(trace->rms)) / 16);
    }
#if ARCFORGE_VOLTAGES == 3
    write_angles(traces + FIRST_VOLTAGE, grid);
#endif
#if ARCFORGE_VOLTAGES == 3 || ARCFORGE_RESIDUAL_VOLTAGES > 0
    write_neutral(traces, grid);
#endif
    write_modes(traces, size_q8(fixed_abs(write_shape(traces, grid)) / 4), scratch, grid);
}
