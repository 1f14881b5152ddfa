/* Where in the half-cycle things happen. Windows are not locked to the mains, so the window's bins are
 * rotated until they run from a trough of the fundamental, through its zero, to a crest. */
#include "arcforge_half_cycle.h"

#define BINS ARCFORGE_PHASE_BINS
#define WINDOW ARCFORGE_WINDOW_POINTS

static const int16_t edges[BINS + 1] = PHASE_BIN_EDGES;
static const int8_t cosine[2 * BINS] = CYCLE_COSINE;

static int32_t width(int32_t bin)
{
    return edges[bin % BINS + 1] - edges[bin % BINS];
}

static int32_t sine(int32_t bin)
{
    return cosine[(bin + 3 * BINS / 2) % (2 * BINS)];
}

/* The mean of each bin of the last two windows, Q2. */
static void average_bins(const int16_t *cycle, int32_t *means_q2)
{
    for (int32_t bin = 0; bin < 2 * BINS; bin++) {
        const int32_t count = width(bin);
        int32_t sum = 0;
        for (int32_t n = 0; n < count; n++) {
            sum += *cycle++;
        }
        means_q2[bin] = 4 * sum / count;
    }
}

/* Returns the bin of the fundamental's trough, and writes log2 of its amplitude in Q8. */
static int32_t find_trough(const int32_t *means_q2, int32_t *amplitude_q8)
{
    int32_t in_phase = 0; /* both below 2^16 * 127 * 2 * BINS, which is below 2^29 */
    int32_t quadrature = 0;
    for (int32_t bin = 0; bin < 2 * BINS; bin++) {
        in_phase += means_q2[bin] * cosine[bin];
        quadrature += means_q2[bin] * sine(bin);
    }
    int32_t trough = 0;
    int64_t lowest = 0;
    for (int32_t bin = 0; bin < 2 * BINS; bin++) {
        const int64_t height = (int64_t)in_phase * cosine[bin] + (int64_t)quadrature * sine(bin);
        if (height < lowest) {
            lowest = height;
            trough = bin;
        }
    }
    const uint32_t scale = 4 * 127 * BINS;
    *amplitude_q8 = rms_q8(fixed_square(in_phase) + fixed_square(quadrature), scale * scale);
    return trough;
}

int16_t arcforge_compress(int32_t value, int32_t knee_log2_q8)
{
    const int32_t ratio_q8 = arcforge_log2_q8((uint32_t)fixed_abs(value)) - knee_log2_q8;
    /* A parabola joins 0 to the straight logarithm over four octaves. */
    const int32_t bend = fixed_clamp(ratio_q8 + 512, 0, 1024);
    const int32_t size = value == 0 ? 0 : (ratio_q8 > 512 ? ratio_q8 : bend * bend / 2048);
    return (int16_t)(value < 0 ? -size : size);
}

int32_t arcforge_trace_profiles(const arcforge_front_end_t *self, const int32_t *novelty, int32_t level_q8,
                                int16_t *features)
{
    int32_t means_q2[2 * BINS];
    average_bins(self->points + ARCFORGE_KEPT_POINTS - 2 * WINDOW, means_q2);
    int32_t fundamental_q8 = 0;
    const int32_t trough = find_trough(means_q2, &fundamental_q8);
    features[ARCFORGE_FEATURE_FUNDAMENTAL] = (int16_t)(fundamental_q8 - level_q8);

    /* A 32nd of the RMS, in Q2: a sine's steepest bin is about six times that. */
    const int32_t knee_q8 = level_q8 - 3 * 256;
    uint64_t novelty_energy = 0;
    uint32_t novelty_points = 0;
    uint32_t roughness = 0;
    uint32_t roughness_points = 0;
    for (int32_t place = 0; place < BINS; place++) {
        const int32_t phase = (trough + place) % (2 * BINS);
        const int32_t bin = phase % BINS;
        /* Bins differ in width by a point, so scale each step to the mean spacing. */
        const int32_t step_q2 = means_q2[BINS + bin] - means_q2[BINS + bin - 1];
        const int32_t slope_q2 = step_q2 * 2 * WINDOW / (BINS * (width(bin) + width(BINS + bin - 1)));
        features[ARCFORGE_FEATURE_SLOPES + place] = arcforge_compress(phase < BINS ? -slope_q2 : slope_q2, knee_q8);

        for (int32_t n = edges[bin]; n < edges[bin + 1]; n++) {
            novelty_energy += fixed_square(novelty[n]);
            roughness += self->roughness[n];
        }
        novelty_points += (uint32_t)width(bin);
        roughness_points += (uint32_t)width(bin);
        if (place % 2 == 1) {
            features[ARCFORGE_FEATURE_NOVELTY + place / 2] =
                (int16_t)(rms_q8(novelty_energy, novelty_points) - 256 * NOVELTY_BITS - level_q8);
            novelty_energy = 0;
            novelty_points = 0;
        }
        if (place % 4 == 3) {
            const int32_t mean_q8 = arcforge_log2_q8(roughness + roughness_points) - arcforge_log2_q8(roughness_points);
            features[ARCFORGE_FEATURE_ROUGHNESS + place / 4] = (int16_t)(mean_q8 - level_q8);
            roughness = 0;
            roughness_points = 0;
        }
    }
    return trough / BINS * WINDOW + edges[trough % BINS];
}
