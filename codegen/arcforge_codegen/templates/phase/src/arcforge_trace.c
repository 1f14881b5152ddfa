/* The trace: what the network sees at each place of the latest half-cycle. */
#include "arcforge_phase.h"

#define MEAN_HALF_CYCLES 8

/* Q16. Neither product, nor their sum, exceeds the amplitude times 2^14, which is below 2^31. */
static int32_t fundamental_at(int32_t in_phase, int32_t quadrature, int32_t phase)
{
    return in_phase * arcforge_sine_q14[phase + POINTS / 2] + quadrature * arcforge_sine_q14[phase];
}

/* No point of a cycle lies more than 16 times its RMS from its mean, so a product with this stays below 2^28. */
static int32_t per_rms_q16_of(const cycle_t *cycle)
{
    return (40 << 20) / (16 * cycle->rms + cycle->knee_q4);
}

static int8_t over_rms(int32_t value, int32_t per_rms_q16)
{
    return (int8_t)FIXED_SATURATE_EVENLY((value * per_rms_q16 + 32768) >> 16, 8);
}

#if ARCFORGE_OTHER_CHANNELS > ARCFORGE_HAS_VOLTAGE
/* 2^16 over the knee, which is 16. */
#define PER_AUXILIARY_KNEE 4096U

static void write_auxiliary(const int16_t *points, int32_t next_phase, int8_t *trace)
{
    int32_t sum = 0;
    for (int32_t phase = 0; phase < CYCLE; phase++) {
        sum += points[phase];
    }
    for (int32_t n = 0; n < POINTS; n++) {
        const int32_t phase = (next_phase + POINTS + n) & (CYCLE - 1);
        int8_t *const values = trace + ARCFORGE_TRACE_VALUES * (phase & (POINTS - 1));
        values[0] = (int8_t)(points[phase] / 128);
        values[1] = (int8_t)companded(points[phase] - sum / CYCLE, PER_AUXILIARY_KNEE);
    }
}
#endif

void arcforge_write_trace(arcforge_front_end_t *self, const scales_t *scales, int8_t *trace)
{
    const cycle_t *const cycle = &scales->current;
    const int32_t in_phase = cycle->fundamental.in_phase;
    const int32_t quadrature = cycle->fundamental.quadrature;
    const int32_t mean = cycle->mean;
    const uint32_t per_knee = cycle->per_knee;
    const uint32_t per_noise = (1U << 20) / (uint32_t)scales->noise_q4;
    const int32_t per_rms_q16 = per_rms_q16_of(cycle);
#if ARCFORGE_HAS_VOLTAGE
    const arcforge_phasor_t mains = scales->mains.fundamental;
    const int32_t per_voltage_rms_q16 = per_rms_q16_of(&scales->mains);
#else
    const arcforge_phasor_t mains = cycle->fundamental;
#endif
    const int32_t per_amplitude_q20 = (64 << 20) / (cycle->fundamental.amplitude + 4);
    const int32_t share_q8 = 256 / (self->age < MEAN_HALF_CYCLES ? self->age + 1 : MEAN_HALF_CYCLES);

    int32_t phase = (self->phase + POINTS - 1) & (CYCLE - 1);
    int32_t last_current = self->cycle[phase] - mean;
    int32_t last_distortion = last_current - ((fundamental_at(in_phase, quadrature, phase) + 32768) >> 16);
    for (int32_t n = 0; n < POINTS; n++) {
        phase = (phase + 1) & (CYCLE - 1);
        const int32_t place = phase & (POINTS - 1);
        const int32_t fundamental_q16 = fundamental_at(in_phase, quadrature, phase);
        const int32_t sign = fundamental_at(mains.quadrature, -mains.in_phase, phase) < 0 ? -1 : 1;
        const int32_t current = self->cycle[phase] - mean;
        const int32_t distortion = current - ((fundamental_q16 + 32768) >> 16);
        const int32_t distortion_step = distortion - last_distortion;
        /* The mean goes by the half of the cycle, so it outlasts a fundamental that solar power turns over. */
        const int32_t half = phase < POINTS ? 1 : -1;
        self->mean_step_q4[place] += ((16 * half * distortion_step - self->mean_step_q4[place]) * share_q8 + 128) >> 8;
        const int32_t mean_step = half * ((self->mean_step_q4[place] + 8) >> 4);
        const int32_t half_cycle_change = current + self->cycle[phase ^ POINTS] - mean;

        int8_t *const values = trace + ARCFORGE_TRACE_VALUES * place;
        values[ARCFORGE_TRACE_CURRENT] = over_rms(sign * current, per_rms_q16);
        values[ARCFORGE_TRACE_FUNDAMENTAL] = (int8_t)((sign * (fundamental_q16 >> 14) * per_amplitude_q20 + (1 << 19)) >> 20);
        values[ARCFORGE_TRACE_STEP] = (int8_t)companded(sign * (current - last_current), per_knee);
        values[ARCFORGE_TRACE_DISTORTION] = (int8_t)companded(sign * distortion, per_knee);
        values[ARCFORGE_TRACE_DISTORTION_STEP] = (int8_t)companded(sign * distortion_step, per_knee);
        values[ARCFORGE_TRACE_MEAN_DISTORTION_STEP] = (int8_t)companded(sign * mean_step, per_knee);
        values[ARCFORGE_TRACE_HALF_CYCLE_CHANGE] = (int8_t)companded(sign * half_cycle_change, per_knee);
        values[ARCFORGE_TRACE_DEVIATION] = (int8_t)companded(sign * self->deviation[place], per_knee);
        values[ARCFORGE_TRACE_INNOVATION] = (int8_t)companded(sign * self->innovation[place], per_noise);
        values[ARCFORGE_TRACE_ROUGHNESS] = (int8_t)companded_size(self->roughness[place], per_knee);
#if ARCFORGE_HAS_VOLTAGE
        values[ARCFORGE_TRACE_VOLTAGE] =
            over_rms(sign * (self->others[0].cycle[phase] - scales->mains.mean), per_voltage_rms_q16);
        values[ARCFORGE_TRACE_VOLTAGE_CYCLE_CHANGE] =
            (int8_t)companded(sign * self->voltage_change[place], scales->mains.per_knee);
#endif
        last_current = current;
        last_distortion = distortion;
    }
#if ARCFORGE_OTHER_CHANNELS > ARCFORGE_HAS_VOLTAGE
    for (int32_t number = ARCFORGE_HAS_VOLTAGE; number < ARCFORGE_OTHER_CHANNELS; number++) {
        write_auxiliary(self->others[number].cycle, self->phase, trace + ARCFORGE_TRACE_ROUGHNESS + 1 + 2 * number);
    }
#endif
}
