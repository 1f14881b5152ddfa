/* What joins one stage to the next. Private to arcforge_stages.c. */
#ifndef ARCFORGE_LINKS_H
#define ARCFORGE_LINKS_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Before a loop whose counting costs much of its time. On a host it would get in the vectoriser's way, and on a
 * Cortex-M0 it gains too little for its flash. */
#if defined(__thumb2__) && defined(__GNUC__) && __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define UNROLLED
#endif

/* Sizes are constants at each call. */
#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

/* A stage's output: a row of channels for each place. */
typedef struct {
    const int8_t *values;
    size_t places;
    size_t channels;
    int32_t zero_point;
} tensor_t;

/* For each place, writes its channels and then `count` leaky sums; sum k follows channel k % channels. A sum
 * moves by its share of the way to the new value, so it never leaves the values' range, and fits 16 bits. */
INLINE void append_leaky_sums(tensor_t from, const uint8_t *restrict shares_q8, size_t count,
                              int16_t *restrict sums_q7, int8_t *restrict to)
{
    int32_t half_q8 = 128;
#if defined(__GNUC__) && defined(__thumb2__)
    /* In a register, it joins the multiply. */
    __asm__("" : "+r"(half_q8));
#endif
    for (size_t place = 0; place < from.places; place++) {
        const int8_t *restrict const row = from.values + place * from.channels;
        memcpy(to, row, from.channels);
        to += from.channels;
        for (size_t first = 0; first < count; first += from.channels) {
            UNROLLED
            for (size_t c = 0; c < from.channels; c++) {
                const int32_t gap_q7 = 128 * (row[c] - from.zero_point) - sums_q7[c];
                const int32_t sum_q7 = sums_q7[c] + ((gap_q7 * shares_q8[first + c] + half_q8) >> 8);
                sums_q7[c] = (int16_t)sum_q7;
                to[c] = (int8_t)((sum_q7 + 64 + 128 * from.zero_point) >> 7);
            }
            sums_q7 += from.channels;
            to += from.channels;
        }
    }
}

/* Writes each channel's maximum over the places, and then each channel's mean, with halves rounded up. */
INLINE void pool_places(tensor_t from, int8_t *restrict to)
{
    for (size_t c = 0; c < from.channels; c++) {
        int32_t top = INT8_MIN;
        size_t total = from.places / 2U;
        UNROLLED
        for (size_t place = 0; place < from.places; place++) {
            const int32_t value = from.values[place * from.channels + c];
            top = value > top ? value : top;
            total += (size_t)(value - INT8_MIN);
        }
        to[c] = (int8_t)top;
        to[from.channels + c] = (int8_t)((int32_t)(total / from.places) + INT8_MIN);
    }
}

#endif
