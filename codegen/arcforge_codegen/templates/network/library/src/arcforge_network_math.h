/* The integer arithmetic of the network's steps. Private to arcforge_network.c.
 *
 * An activation is held as a level: its int8 value plus 128, in an int16_t. The generator has checked that
 * no levels can take a sum beyond 32 bits. Right shifts of negative values must be arithmetic. */
#ifndef ARCFORGE_NETWORK_MATH_H
#define ARCFORGE_NETWORK_MATH_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
/* A step has the registers to itself, and is compiled once however many tiles call it. */
#define STEP static __attribute__((noinline))
#define WORD_ALIGNED __attribute__((aligned(4)))
#else
#define INLINE static inline
#define STEP static
#define WORD_ALIGNED
#endif

#if defined(__GNUC__) && defined(__thumb__) && !defined(__ARM_BIG_ENDIAN) && !defined(ARCFORGE_PORTABLE)
#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define NETWORK_DSP
#elif !defined(__CC_ARM)
#define NETWORK_THUMB
#endif
#endif

/* Hides a value from the compiler, which otherwise loads through a pointer a whole pass early, or keeps one
 * more pointer for each offset from it. */
#if defined(NETWORK_DSP) || defined(NETWORK_THUMB)
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))
#else
#define OPAQUE(value)
#endif

/* On a host this would get in the vectoriser's way. */
#if defined(__arm__) && defined(__GNUC__) && __GNUC__ >= 8
#define PRAGMA(text) _Pragma(#text)
#define UNROLLED(count) PRAGMA(GCC unroll count)
#else
#define UNROLLED(count)
#endif

/* A host has memory to spare, and its vector multiply takes 16-bit values. */
#if defined(__x86_64__) || defined(__aarch64__)
typedef int16_t weight_t;
#else
typedef int8_t weight_t;
#endif

#if defined(NETWORK_DSP)
#include "arcforge_network_dsp.h"
#elif defined(NETWORK_THUMB)
#include "arcforge_network_thumb.h"
#endif

#if !defined(NETWORK_DSP) && !defined(NETWORK_THUMB_1)
/* addend + a * b / 2^32, with halves rounded up. */
INLINE int32_t add_high_product(int32_t addend, int32_t a, int32_t b)
{
    return addend + (int32_t)(((int64_t)a * b + INT64_C(0x80000000)) >> 32);
}

INLINE int32_t saturate(int32_t value)
{
    return value < 0 ? 0 : (value > 255 ? 255 : value);
}
#endif

/* A sum starts from `bias`, and is then multiplied by mantissa / 2^31 / 2^shift. */
typedef struct {
    int32_t bias;
    int32_t mantissa;
    int32_t shift;
    int32_t addend; /* before a positive shift: a half, and in most layers the output's zero level */
} filter_t;

INLINE int32_t larger(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

INLINE int32_t smaller(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

/* a * b / 2^31, with halves rounded up. One of the two must not be INT32_MIN. */
INLINE int32_t multiply_q31(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + 0x40000000) >> 31);
}

/* TFLite's rescaling, which rounds twice: the product upwards, then the shift away from zero. */
static inline int32_t rescale(int32_t sum, filter_t filter)
{
    if (filter.shift <= 0) {
        return multiply_q31(sum * ((int32_t)1 << -filter.shift), filter.mantissa);
    }
    const int64_t product = multiply_q31(sum, filter.mantissa);
    return (int32_t)((product + filter.addend - (product < 0 ? 1 : 0)) >> filter.shift);
}

/* rescale() for a positive shift and |sum| < 2^29. */
INLINE int32_t rescale_down(int32_t sum, filter_t filter)
{
    return add_high_product(filter.addend - (int32_t)((uint32_t)sum >> 31), (int32_t)((uint32_t)sum << 1),
                            filter.mantissa) >> filter.shift;
}

/* rescale_down() before a ReLU, which hides the rounding of negative results. */
INLINE int32_t rescale_down_positive(int32_t sum, filter_t filter)
{
    return add_high_product(filter.addend, (int32_t)((uint32_t)sum << 1), filter.mantissa) >> filter.shift;
}

/* The mean of `count` levels. Halves go away from int8 zero, which is level 128. */
INLINE int32_t average(int32_t total, int32_t count)
{
    if (count == 2) {
        return (total + (total >> 8)) >> 1;
    }
    const uint32_t below_zero = (uint32_t)(total - 128 * count) >> 31;
    const uint32_t tie_break = count % 2 == 0 ? below_zero : 0u;
    return (int32_t)(((uint32_t)(total + count / 2) - tie_break) / (uint32_t)count);
}

INLINE int32_t add_products(int32_t sum, const int16_t *levels, const weight_t *weights, size_t count)
{
    UNROLLED(8)
    for (size_t i = 0; i < count; ++i) {
        sum += (int32_t)levels[i] * (int16_t)weights[i];
    }
    return sum;
}

/* add_products() down one channel of rows that have `channels` levels. */
INLINE int32_t add_channel_products(int32_t sum, const int16_t *levels, const int16_t *weights, size_t count,
                                    size_t channels)
{
    UNROLLED(9)
    for (size_t i = 0; i < count; ++i) {
        sum += (int32_t)(uint16_t)levels[i * channels] * weights[i];
    }
    return sum;
}

#ifndef NETWORK_DSP
/* Unsigned, because a Cortex-M0 has no signed load at a constant offset. */
INLINE void widen_four(const int8_t *values, int16_t *levels)
{
    uint32_t sign = 0x80;
    OPAQUE(sign);
    UNROLLED(4)
    for (size_t i = 0; i < 4; ++i) {
        levels[i] = (int16_t)((uint8_t)values[i] ^ sign);
    }
}

INLINE void narrow_four(const int16_t *levels, int8_t *values)
{
    UNROLLED(4)
    for (size_t i = 0; i < 4; ++i) {
        values[i] = (int8_t)(levels[i] - 128);
    }
}
#endif

static inline void widen(const int8_t *values, int16_t *levels, size_t count)
{
    for (const int8_t *const end = values + count / 16 * 16; values != end; values += 16, levels += 16) {
        OPAQUE(values);
        OPAQUE(levels);
        UNROLLED(4)
        for (size_t i = 0; i < 16; i += 4) {
            widen_four(values + i, levels + i);
        }
    }
    for (size_t i = 0; i < count % 16; ++i) {
        levels[i] = (int16_t)(values[i] + 128);
    }
}

static inline void narrow(const int16_t *levels, int8_t *values, size_t count)
{
    for (const int8_t *const end = values + count / 8 * 8; values != end; values += 8, levels += 8) {
        OPAQUE(values);
        OPAQUE(levels);
        narrow_four(levels, values);
        narrow_four(levels + 4, values + 4);
    }
    for (size_t i = 0; i < count % 8; ++i) {
        values[i] = (int8_t)(levels[i] - 128);
    }
}

static inline void fill(int16_t level, int16_t *levels, size_t count)
{
    for (size_t i = 0; i < count; ++i) {
        levels[i] = level;
    }
}

/* Moves the levels that the next tile shares with the last to the start of their buffer. */
static inline void carry(const int16_t *from, int16_t *to, size_t count)
{
    for (size_t i = 0; i < count; ++i) {
        to[i] = from[i];
    }
}

/* Copies `rows` rows of an image to a strip, column by column. Each place has `depth` levels. */
INLINE void interleave(const int16_t *image, int16_t *strip, size_t rows, size_t columns, size_t depth)
{
    for (size_t column = 0; column < columns; ++column, image += depth) {
        UNROLLED(3)
        for (size_t row = 0; row < rows; ++row, strip += depth) {
            UNROLLED(8)
            for (size_t i = 0; i < depth; ++i) {
                strip[i] = image[row * columns * depth + i];
            }
        }
    }
}

/* 2^31 / value in Q31, for a value of at least 2^31: three Newton steps in Q29 from 48/17 - 32/17 x. */
static inline int32_t reciprocal(uint32_t value)
{
    const int32_t half = (int32_t)(value >> 1);
    int32_t estimate = 1515870810 + multiply_q31(half, -1010580540);
    for (int step = 0; step < 3; ++step) {
        estimate += 4 * multiply_q31(estimate, 0x20000000 - multiply_q31(half, estimate));
    }
    return estimate >= 0x40000000 ? INT32_MAX : 2 * estimate;
}

/* One row of fewer than 512 classes. exponentials[gap] is Q31, for a level `gap` below the largest; gaps
 * from `gaps` on count for nothing. */
static inline void softmax(const int16_t *in, int16_t *out, size_t classes, const int32_t *exponentials,
                           int32_t gaps)
{
    int32_t top = 0;
    for (size_t i = 0; i < classes; ++i) {
        top = larger(top, in[i]);
    }
    uint32_t total = 0; /* Q19, and at least 1.0 from the largest level */
    for (size_t i = 0; i < classes; ++i) {
        const int32_t gap = top - in[i];
        total += gap < gaps ? ((uint32_t)exponentials[gap] + 0x800u) >> 12 : 0u;
    }
    uint32_t shift = 23;
    while (total >> (shift - 3u) != 0u) {
        ++shift;
    }
    const int32_t share = reciprocal(total << (35u - shift));
    for (size_t i = 0; i < classes; ++i) {
        const int32_t gap = top - in[i];
        const uint32_t scaled = gap < gaps ? (uint32_t)multiply_q31(share, exponentials[gap]) : 0u;
        out[i] = (int16_t)saturate((int32_t)((scaled + ((uint32_t)1 << (shift - 1u))) >> shift));
    }
}

#endif
