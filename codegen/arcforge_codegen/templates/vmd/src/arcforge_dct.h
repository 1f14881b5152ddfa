/* The DCT-II of N = ARCFORGE_VMD_LENGTH values and its inverse, each by one complex FFT of N/2 points.
 * Neither scales as it goes, so the caller leaves the headroom. */
#ifndef ARCFORGE_DCT_H
#define ARCFORGE_DCT_H

#include <stdint.h>

/* spectrum[k] = sum of block[n] cos(pi k (2n + 1) / 2N). Needs |block[n]| <= 2^28 / N. */
void arcforge_dct(const int32_t *block, int32_t *work, int32_t *spectrum);

/* N times the inverse, folded: sample 2n is folded[n] and sample 2n + 1 is folded[N - 1 - n].
 * Needs the sum of |spectrum[k]| to be at most 2^29. */
void arcforge_dct_inverse(const int32_t *spectrum, int32_t *folded);

#endif
