/* Integer arithmetic that the front ends share. "Qn" means that the value is scaled by 2^n. */
#ifndef ARCFORGE_FIXED_H
#define ARCFORGE_FIXED_H

#include <stdint.h>

#if (-1 >> 1) != -1
#error "arcforge needs an arithmetic right shift"
#endif

/* Before a loop whose counting would cost about as much as its body. */
#if defined(__GNUC__) && __GNUC__ >= 8
#define FIXED_PRAGMA(text) _Pragma(#text)
#define FIXED_UNROLL(count) FIXED_PRAGMA(GCC unroll count)
#else
#define FIXED_UNROLL(count)
#endif

static inline int32_t fixed_clamp(int32_t value, int32_t low, int32_t high)
{
    return value < low ? low : (value > high ? high : value);
}

/* To a signed or an unsigned number of `bits` bits. GCC finds the one instruction for this only once in a function. */
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
#define FIXED_SATURATE(value, bits) ((int32_t)__builtin_arm_ssat((value), (bits)))
#define FIXED_SATURATE_UNSIGNED(value, bits) ((int32_t)__builtin_arm_usat((value), (bits)))
#else
#define FIXED_SATURATE(value, bits) fixed_clamp((value), -(1 << ((bits) - 1)), (1 << ((bits) - 1)) - 1)
#define FIXED_SATURATE_UNSIGNED(value, bits) fixed_clamp((value), 0, (1 << (bits)) - 1)
#endif

/* FIXED_SATURATE without the most negative number. */
#define FIXED_SATURATE_EVENLY(value, bits) fixed_at_least(FIXED_SATURATE(value, bits), 1 - (1 << ((bits) - 1)))

static inline int32_t fixed_at_least(int32_t value, int32_t low)
{
    return value < low ? low : value;
}

/* For a function with a tight loop, which then has the registers to itself. */
#ifdef __GNUC__
#define FIXED_APART __attribute__((noinline))
#else
#define FIXED_APART
#endif

/* The value, in a register that the compiler cannot see into. A Cortex-M4 then adds a constant as part of a
 * multiply, and does not work a value out twice. */
static inline int32_t fixed_held(int32_t value)
{
#if defined(__GNUC__) && defined(__thumb2__)
    __asm__("" : "+r"(value));
#endif
    return value;
}

/* a * b / 2^32, with halves rounded up. */
static inline int32_t fixed_high_product(int32_t a, int32_t b)
{
#if defined(__GNUC__) && defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
    int32_t product;
    __asm__("smmulr %0, %1, %2" : "=r"(product) : "r"(a), "r"(b));
    return product;
#else
    return (int32_t)(((int64_t)a * b + INT64_C(0x80000000)) >> 32);
#endif
}

/* `value` must not be INT32_MIN. */
static inline int32_t fixed_abs(int32_t value)
{
    return value < 0 ? -value : value;
}

/* `value`, negated if `other` is negative. */
static inline int32_t fixed_signed_by(int32_t value, int32_t other)
{
#if defined(__GNUC__) && defined(__thumb2__)
    /* GCC would shift first, in a third instruction. */
    int32_t result;
    __asm__("eor %0, %1, %2, asr #31\n sub %0, %0, %2, asr #31" : "=&r"(result) : "r"(value), "r"(other));
    return result;
#else
    const int32_t negative = -(int32_t)((uint32_t)other >> 31);
    return (value ^ negative) - negative;
#endif
}

static inline uint64_t fixed_square(int32_t value)
{
    return (uint64_t)((int64_t)value * value);
}

/* The position of the highest set bit, from 1; 0 for 0. */
int32_t arcforge_bit_length(uint64_t value);

/* log2(value) in Q8, within one step. 0 counts as 1. */
int32_t arcforge_log2_q8(uint64_t value);

/* The square root, to 15 significant bits. */
uint32_t arcforge_sqrt(uint64_t value);

/* numerator / denominator, to 15 significant bits of the denominator, and at most 65535.
 * 0 if the denominator is 0. */
uint32_t arcforge_quotient(uint64_t numerator, uint64_t denominator);

#endif
