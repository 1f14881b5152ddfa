/* Makhoul's method (1980): fold the block so that its DCT is a rotated real FFT, and get that real FFT
 * from a complex one of half the length. Complex arrays hold real and imaginary parts in turn. */
#include "arcforge_dct.h"

#include "arcforge_fixed.h"
#include "arcforge_vmd_constants.h"

#define N ARCFORGE_VMD_LENGTH
#define POINTS (N / 2)

typedef struct {
    int32_t re, im;
} complex_t;

/* z (cosine - i sine), for a Q31 angle. Keeping the upper word costs one bit and saves the shifts. */
static inline complex_t turn_back(complex_t z, int32_t cosine, int32_t sine)
{
    const complex_t turned = {
        2 * (int32_t)(((int64_t)z.re * cosine + (int64_t)z.im * sine) >> 32),
        2 * (int32_t)(((int64_t)z.im * cosine + (int64_t)-z.re * sine) >> 32),
    };
    return turned;
}

/* z exp(-i pi k / 2N), for k from 0 to N. */
static inline complex_t turn_back_by(complex_t z, int32_t k)
{
    return turn_back(z, arcforge_dct_cosine[k], arcforge_dct_cosine[N - k]);
}

static inline complex_t get(const int32_t *array, int32_t index)
{
    const complex_t z = {array[2 * index], array[2 * index + 1]};
    return z;
}

static inline void put(int32_t *array, int32_t index, int32_t re, int32_t im)
{
    array[2 * index] = re;
    array[2 * index + 1] = im;
}

static inline complex_t twiddled(complex_t z, int32_t k)
{
    return turn_back(z, arcforge_fft_twiddle[2 * k], arcforge_fft_twiddle[2 * k + 1]);
}

static inline void butterfly(int32_t *z, int32_t quarter, complex_t b, complex_t c, complex_t d)
{
    const complex_t a = get(z, 0);
    put(z, 0, (a.re + b.re) + (c.re + d.re), (a.im + b.im) + (c.im + d.im));
    put(z, quarter, (a.re - b.re) + (c.im - d.im), (a.im - b.im) - (c.re - d.re));
    put(z, 2 * quarter, (a.re + b.re) - (c.re + d.re), (a.im + b.im) - (c.im + d.im));
    put(z, 3 * quarter, (a.re - b.re) - (c.im - d.im), (a.im - b.im) + (c.re - d.re));
}

/* In place, radix 4, from input in bit-reversed order. */
static void fft(int32_t *z)
{
    int32_t quarter = 1;
#if ARCFORGE_VMD_LOG2_LENGTH % 2 == 0
    for (int32_t k = 0; k < POINTS; k += 2) {
        const complex_t a = get(z, k);
        const complex_t b = get(z, k + 1);
        put(z, k, a.re + b.re, a.im + b.im);
        put(z, k + 1, a.re - b.re, a.im - b.im);
    }
    quarter = 2;
#endif
    /* Unrolled, each pass has constant strides, which frees the registers that the butterfly needs. */
    FIXED_UNROLL(6)
    for (; quarter < POINTS; quarter *= 4) {
        const int32_t step = POINTS / (4 * quarter);
        for (int32_t *group = z; group < z + N; group += 8 * quarter) {
            for (int32_t j = 0; j < quarter; j++) {
                int32_t *at = group + 2 * j;
                if (j == 0 && quarter <= 2) {
                    butterfly(at, quarter, get(at, quarter), get(at, 2 * quarter), get(at, 3 * quarter));
                    continue;
                }
                butterfly(at, quarter, twiddled(get(at, quarter), 2 * j * step),
                          twiddled(get(at, 2 * quarter), j * step), twiddled(get(at, 3 * quarter), 3 * j * step));
            }
        }
    }
}

void arcforge_dct(const int32_t *block, int32_t *work, int32_t *spectrum)
{
    for (int32_t m = 0; m < POINTS / 2; m++) {
        put(work, arcforge_fft_reversed[m], block[4 * m], block[4 * m + 2]);
        put(work, arcforge_fft_reversed[POINTS - 1 - m], block[4 * m + 3], block[4 * m + 1]);
    }
    fft(work);

    const complex_t middle = {work[0] - work[1], 0};
    spectrum[0] = work[0] + work[1];
    spectrum[POINTS] = turn_back_by(middle, POINTS).re;
    for (int32_t k = 1; k <= POINTS / 2; k++) {
        const complex_t a = get(work, k);
        const complex_t b = get(work, POINTS - k);
        const complex_t even = {(a.re + b.re) >> 1, (a.im - b.im) >> 1};
        const complex_t unturned = {(a.im + b.im) >> 1, (b.re - a.re) >> 1};
        const complex_t odd = turn_back_by(unturned, 4 * k);
        const complex_t sum = {even.re + odd.re, even.im + odd.im};
        const complex_t difference = {even.re - odd.re, odd.im - even.im};
        const complex_t low = turn_back_by(sum, k);
        const complex_t high = turn_back_by(difference, POINTS - k);
        spectrum[k] = low.re;
        spectrum[N - k] = -low.im;
        spectrum[POINTS - k] = high.re;
        spectrum[POINTS + k] = -high.im;
    }
}

/* The steps above in reverse, on conjugates. Storing point k at POINTS - k makes the same FFT invert. */
void arcforge_dct_inverse(const int32_t *spectrum, int32_t *folded)
{
    const complex_t middle = {spectrum[POINTS], spectrum[POINTS]};
    const int32_t nyquist = turn_back_by(middle, POINTS).re;
    put(folded, 0, spectrum[0] + nyquist, spectrum[0] - nyquist);
    for (int32_t k = 1; k <= POINTS / 2; k++) {
        const complex_t low = {spectrum[k], spectrum[N - k]};
        const complex_t high = {spectrum[POINTS - k], spectrum[POINTS + k]};
        const complex_t a = turn_back_by(low, k);
        const complex_t b = turn_back_by(high, POINTS - k);
        const complex_t even = {a.re + b.re, a.im - b.im};
        const complex_t unturned = {a.re - b.re, a.im + b.im};
        const complex_t odd = turn_back_by(unturned, 4 * k);
        put(folded, arcforge_fft_reversed[POINTS - k], even.re + odd.im, odd.re - even.im);
        put(folded, arcforge_fft_reversed[k], even.re - odd.im, odd.re + even.im);
    }
    fft(folded);
}
