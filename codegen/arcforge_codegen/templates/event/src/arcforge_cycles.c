/* Measures of one cycle. */
#include "arcforge_traces.h"

/* cos(75 degrees) */
#define EARTHED_COSINE_Q8 66

int32_t arcforge_cycle_mean(const int16_t *first)
{
    int32_t sum = 0;
    for (int32_t n = 0; n < CYCLE; n++) {
        sum += first[n];
    }
    return sum / CYCLE;
}

/* At most 2^30 in size. */
static int32_t covariance(const int16_t *a, const int16_t *b)
{
    const int32_t mean_a = arcforge_cycle_mean(a);
    const int32_t mean_b = arcforge_cycle_mean(b);
    int64_t sum = 0;
    for (int32_t n = 0; n < CYCLE; n++) {
        sum += (int64_t)(a[n] - mean_a) * (b[n] - mean_b);
    }
    return (int32_t)(sum / CYCLE);
}

int32_t arcforge_cycle_rms(const int16_t *first)
{
    return (int32_t)arcforge_sqrt((uint32_t)covariance(first, first));
}

int32_t arcforge_cosine_q8(const int16_t *a, const int16_t *b)
{
    const int32_t shared = covariance(a, b);
    const uint32_t norm = (uint32_t)(arcforge_cycle_rms(a) * arcforge_cycle_rms(b));
    const int32_t size = fixed_clamp((int32_t)arcforge_quotient((uint64_t)fixed_abs(shared) << 8, norm), 0, 256);
    return shared < 0 ? -size : size;
}

int32_t arcforge_earthed_phase(const arcforge_front_end_t *self, int32_t place)
{
    int32_t earthed = -1;
#if ARCFORGE_VOLTAGES == 3
    int32_t closest_q8 = EARTHED_COSINE_Q8;
    for (int32_t phase = 0; phase < 3; phase++) {
        const int16_t *const a = self->traces[FIRST_VOLTAGE + (phase + 1) % 3] + place;
        const int16_t *const b = self->traces[FIRST_VOLTAGE + (phase + 2) % 3] + place;
        const int32_t cosine_q8 = arcforge_cosine_q8(a, b);
        if (cosine_q8 > closest_q8) {
            closest_q8 = cosine_q8;
            earthed = phase;
        }
    }
#else
    (void)self;
    (void)place;
#endif
    return earthed;
}
