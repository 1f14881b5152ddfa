/* VMD with tau = 0 in real arithmetic.
 *
 * The spectrum of a mirrored block is its DCT times a phase, and VMD only ever scales a bin by a real
 * number. For given centres its mode updates settle where mode k takes the share w_k / (1 + sum of all w)
 * of each bin, with w_k = 1 / (alpha d_k^2) at a distance d_k from centre k. So each iteration here
 * applies those shares at once and moves the centres. Centres depend only on power, so they iterate on
 * pooled bands, and the full resolution is needed just once. */
#include "arcforge_vmd.h"

#include "arcforge_dct.h"
#include "arcforge_fixed.h"
#include "arcforge_vmd_constants.h"

#define N ARCFORGE_VMD_LENGTH
#define LOG2_N ARCFORGE_VMD_LOG2_LENGTH
#define MODES ARCFORGE_VMD_MODES
#define BANDS ARCFORGE_VMD_BANDS
#define BIN_Q16 (32768 / N)
#define SEGMENTS 16

/* The block is scaled up or down to this many bits, so its spectrum's L2 norm is at most 2^28. */
#define BLOCK_BITS (28 - LOG2_N)
/* A spectrum's L1 norm is at most sqrt(N) times its L2 norm, so this keeps the inverse in range. */
#define MODE_SHIFT ((LOG2_N + 1) / 2)

#define AMPLITUDE_FLOOR_Q8 (-6 * 256)
#define SHARE_FLOOR_Q8 (-24 * 256)

typedef struct {
    int32_t amplitude; /* the L2 norm of all bands is at most 2^24 */
    int32_t frequency_q16;
} band_t;

static inline uint32_t weight(int32_t frequency_q16, int32_t centre_q16)
{
    const int32_t distance = frequency_q16 - centre_q16;
    return UINT32_MAX / (((uint32_t)(distance * distance) + VMD_WEIGHT_FLOOR) >> VMD_WEIGHT_SHIFT);
}

/* The reciprocal of 1 + the sum of all weights, in the scale that share_of() expects. */
static inline uint32_t normaliser(int32_t frequency_q16, const int32_t *centres_q16)
{
    uint32_t total = VMD_WEIGHT_UNIT;
    FIXED_UNROLL(8)
    for (int32_t k = 0; k < MODES; k++) {
        total += weight(frequency_q16, centres_q16[k]);
    }
    return UINT32_MAX / (total >> VMD_NORMALISER_SHIFT);
}

/* A quarter of a mode's share of `value`: the share is Q30, and only the product's upper word is kept.
 * It is rounded, since a bias in every bin would add up to a spike at the block's start. */
static inline int32_t share_of(int32_t value, uint32_t mode_weight, uint32_t reciprocal)
{
    const int32_t share_q30 = (int32_t)(((uint64_t)mode_weight * reciprocal) >> (VMD_NORMALISER_SHIFT + 2));
    return (int32_t)(((int64_t)value * share_q30 + 0x80000000) >> 32);
}

/* Scales the block to BLOCK_BITS bits and returns log2 of the factor. */
static int32_t fill_range(int32_t *block)
{
    uint32_t bits = 0;
    for (int32_t n = 0; n < N; n++) {
        bits |= (uint32_t)fixed_abs(block[n]);
    }
    const int32_t exponent = BLOCK_BITS - arcforge_bit_length(bits);
    const int32_t up = exponent > 0 ? (int32_t)1 << exponent : 1;
    const int32_t down = exponent < 0 ? -exponent : 0;
    for (int32_t n = 0; n < N; n++) {
        block[n] = (block[n] * up) >> down;
    }
    return exponent;
}

static void pool_bands(const int32_t *spectrum, band_t *bands)
{
    for (int32_t b = 0; b < BANDS; b++) {
        const int32_t first = b * (N / BANDS);
        uint64_t power = 0;
        uint64_t moment = 0; /* of the bins' offsets in the band; below 2^56 * N / BANDS */
        for (int32_t k = N / BANDS - 1; k >= 0; k--) {
            moment += power;
            power += fixed_square(spectrum[first + k]);
        }
        bands[b].amplitude = (int32_t)(arcforge_sqrt(power) >> 4);
        bands[b].frequency_q16 = first * BIN_Q16 + (int32_t)arcforge_quotient(moment, power / BIN_Q16);
    }
}

static void move_centres(const band_t *bands, uint32_t *reciprocals, int32_t *centres_q16)
{
    for (int32_t b = 0; b < BANDS; b++) {
        reciprocals[b] = normaliser(bands[b].frequency_q16, centres_q16);
    }
    for (int32_t k = 0; k < MODES; k++) {
        uint64_t power = 0;
        uint64_t moment = 0; /* below 2^48 * 2^15 */
        for (int32_t b = 0; b < BANDS; b++) {
            const uint32_t mode_weight = weight(bands[b].frequency_q16, centres_q16[k]);
            const uint64_t band_power = fixed_square(share_of(4 * bands[b].amplitude, mode_weight, reciprocals[b]));
            power += band_power;
            moment += band_power * (uint32_t)bands[b].frequency_q16;
        }
        if (power > 0) {
            centres_q16[k] = fixed_clamp((int32_t)arcforge_quotient(moment, power), 0, INT16_MAX);
        }
    }
}

static int16_t amplitude_feature(int32_t log2_q8, int32_t exponent)
{
    return (int16_t)fixed_clamp(log2_q8 - 256 * exponent, AMPLITUDE_FLOOR_Q8, INT16_MAX);
}

/* Writes the features that need the waveform, which is 2^exponent times the mode, and returns its
 * energy: at most 2^56. */
static uint64_t measure_mode(const int32_t *folded, int32_t exponent, int16_t *features)
{
    int32_t low = folded[0];
    int32_t high = folded[0];
    int32_t last = folded[0];
    uint32_t crossings = 0;
    uint64_t energy = 0;
    uint64_t previous_segment = 0;
    uint64_t loudest_pair = 0;
    for (int32_t first = 0; first < N / 2; first += N / 2 / SEGMENTS) {
        uint64_t segment = 0;
        FIXED_UNROLL(2)
        for (int32_t n = first; n < first + N / 2 / SEGMENTS; n++) {
            const int32_t even = folded[n];
            const int32_t odd = folded[N - 1 - n];
            low = even < low ? even : low;
            low = odd < low ? odd : low;
            high = even > high ? even : high;
            high = odd > high ? odd : high;
            crossings += ((uint32_t)(last ^ even) >> 31) + ((uint32_t)(even ^ odd) >> 31);
            segment += fixed_square(even) + fixed_square(odd);
            last = odd;
        }
        loudest_pair = segment + previous_segment > loudest_pair ? segment + previous_segment : loudest_pair;
        previous_segment = segment;
        energy += segment;
    }
    features[ARCFORGE_VMD_PEAK_TO_PEAK] = amplitude_feature(arcforge_log2_q8((uint32_t)(high - low)), exponent);
    features[ARCFORGE_VMD_RMS] = amplitude_feature((arcforge_log2_q8(energy) - 256 * LOG2_N) >> 1, exponent);
    features[ARCFORGE_VMD_ZERO_CROSSINGS] = (int16_t)crossings;
    features[ARCFORGE_VMD_SLIDING_RMS] =
        amplitude_feature((arcforge_log2_q8(loudest_pair) - 256 * (LOG2_N - 3)) >> 1, exponent);
    return energy;
}

void arcforge_vmd_features(arcforge_vmd_scratch_t *scratch, int16_t *features)
{
    const int32_t exponent = fill_range(scratch->block);
    arcforge_dct(scratch->block, scratch->transform, scratch->spectrum);

    band_t bands[BANDS];
    pool_bands(scratch->spectrum, bands);
    int32_t centres_q16[MODES];
    for (int32_t k = 0; k < MODES; k++) {
        centres_q16[k] = 32768 * k / MODES;
    }
    for (int32_t iteration = 0; iteration < VMD_ITERATIONS; iteration++) {
        move_centres(bands, scratch->normaliser, centres_q16);
    }

    for (int32_t bin = 0; bin < N; bin++) {
        scratch->normaliser[bin] = normaliser(bin * BIN_Q16, centres_q16);
        scratch->spectrum[bin] = (scratch->spectrum[bin] + (1 << (MODE_SHIFT - 3))) >> (MODE_SHIFT - 2);
    }
    int32_t energies_q8[MODES];
    uint64_t total_energy = 0;
    for (int32_t k = 0; k < MODES; k++) {
        int16_t *mode_features = features + k * ARCFORGE_VMD_MODE_FEATURES;
        const int32_t centre_q16 = centres_q16[k];
        FIXED_UNROLL(4)
        for (int32_t bin = 0; bin < N; bin++) {
            const uint32_t mode_weight = weight(bin * BIN_Q16, centre_q16);
            scratch->block[bin] = share_of(scratch->spectrum[bin], mode_weight, scratch->normaliser[bin]);
        }
        arcforge_dct_inverse(scratch->block, scratch->transform);
        const uint64_t energy = measure_mode(scratch->transform, exponent + LOG2_N - MODE_SHIFT, mode_features);
        energies_q8[k] = arcforge_log2_q8(energy);
        total_energy += energy;
        mode_features[ARCFORGE_VMD_CENTRE] = (int16_t)centre_q16;
    }
    const int32_t total_q8 = arcforge_log2_q8(total_energy);
    for (int32_t k = 0; k < MODES; k++) {
        features[k * ARCFORGE_VMD_MODE_FEATURES + ARCFORGE_VMD_ENERGY_SHARE] =
            (int16_t)fixed_clamp(energies_q8[k] - total_q8, SHARE_FLOOR_Q8, 0);
    }
}
