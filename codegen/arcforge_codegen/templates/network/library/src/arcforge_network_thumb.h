/* Sums of products for Cortex-M cores without the DSP extension, in instructions that a Cortex-M0 has.
 * Private to arcforge_network.c.
 *
 * Weights are stored four to a word, each plus 128. No statement needs r7, which may be the frame pointer. */
#ifndef ARCFORGE_NETWORK_THUMB_H
#define ARCFORGE_NETWORK_THUMB_H

#include <stddef.h>
#include <stdint.h>

#define THUMB ".syntax unified\n"
#define BOTH_128 0x00800080u

/* The packed kernel: two products from each multiply.
 *
 * With a and b from -128 to 127, and weights v and w from -127 to 127, in 32 bits
 *
 *     (a + b 2^16) (w + v 2^16) = a w + (a v + b w) 2^16
 *
 * and both terms fit 16 bits with their signs. A negative `a w` borrows one from the upper half, and also
 * sets bit 15. The shift leaves that bit in the carry, so ADCS pays the debt. */

/* 1 if the level lies in the upper half of a word. */
INLINE size_t is_odd(const int16_t *level)
{
    return (uintptr_t)level / 2u % 2u;
}

/* Adds `change` to each word up to `end`, four at a time. -BOTH_128 makes them a + b 2^16. */
static inline void offset_pairs(const int16_t *levels, const int16_t *end, uint32_t change)
{
    do {
        __asm__ volatile(THUMB "ldm %0!, {r3-r6}\n subs %0, #16\n"
                               "adds r3, %1\n adds r4, %1\n adds r5, %1\n adds r6, %1\n"
                               "stm %0!, {r3-r6}"
                         : "+l"(levels)
                         : "l"(change)
                         : "r3", "r4", "r5", "r6", "cc", "memory");
    } while (levels < end);
}

/* Each of `count` words of weights becomes two of w + v 2^16. */
INLINE void unpack_pairs(const uint32_t *words, uint32_t *pairs, size_t count)
{
    const uint32_t *const end = words + count;
    do {
        __asm__ volatile(THUMB "ldm %0!, {r4}\n lsrs r5, r4, #8\n"
                               "ands r4, %2\n ands r5, %2\n subs r4, %3\n subs r5, %3\n"
                               "stm %1!, {r4, r5}"
                         : "+l"(words), "+l"(pairs)
                         : "l"(0x00FF00FFu), "l"(BOTH_128)
                         : "r4", "r5", "cc", "memory");
    } while (words != end);
}

#define ADD_UPPER_HALF(x, y) "muls " x ", " y ", " x "\n asrs " x ", " x ", #16\n adcs %0, " x "\n"
#define ADD_TAPS(sum, levels, pairs, code) \
    __asm__ volatile(THUMB code : "+l"(sum), "+l"(levels), "+l"(pairs) : : "r3", "r4", "r5", "r6", "cc", "memory")

/* These add the next taps to `sum`, and move both pointers past them. */
#define ADD_TWO_TAPS(sum, levels, pairs) \
    ADD_TAPS(sum, levels, pairs, "ldm %1!, {r3}\n ldm %2!, {r5}\n" ADD_UPPER_HALF("r3", "r5"))
#define ADD_FOUR_TAPS(sum, levels, pairs) \
    ADD_TAPS(sum, levels, pairs, \
             "ldm %1!, {r3, r4}\n ldm %2!, {r5, r6}\n" ADD_UPPER_HALF("r3", "r5") ADD_UPPER_HALF("r4", "r6"))

/* The other kernel: four filters from each word of weights, with no masking.
 *
 * Total k gathers the products with the word's bytes from k upwards, modulo 2^32. So byte k's own sum is total k
 * less 256 times the next. The 128 in each byte adds 128 times the sum of the levels. */
typedef struct {
    uint32_t from_0, from_1, from_2, from_3;
} totals_t;

#define ADD_BYTES_FROM(bit, total) "lsrs %[t], %3, #" #bit "\n muls %[t], %2, %[t]\n add " total ", %[t]\n"
#define TAP(number) \
    "ldrh %2, [%[levels], #2 * " #number "]\n ldm %[words]!, {%3}\n" \
    ADD_BYTES_FROM(24, "lr") ADD_BYTES_FROM(16, "r12") ADD_BYTES_FROM(8, "%1") \
    "muls %3, %2, %3\n adds %0, %3\n"
/* Runs `code`, of at most 9 taps, until the levels reach their end. */
#define PASSES(taps, code) \
    "1:\n" code "adds %[levels], #2 * " #taps "\n ldr %[t], %[end]\n cmp %[levels], %[t]\n bne 1b\n"

/* Runs `code` on fresh totals, and moves `next_words` past its taps. It is one statement because the compiler, with
 * so few registers, spills. */
#define FIND_TOTALS(totals, first_level, passes_end, next_words, code) \
    do { \
        const int16_t *next_level = (first_level); \
        uint32_t product; \
        __asm__ volatile(THUMB "movs %0, #0\n movs %1, #0\n mov r12, %0\n mov lr, %0\n" code "mov %2, r12\n mov %3, lr" \
                         : "=&l"((totals).from_0), "=&l"((totals).from_1), "=&l"((totals).from_2), \
                           "=&l"((totals).from_3), [t] "=&l"(product), [levels] "+l"(next_level), \
                           [words] "+l"(next_words) \
                         : [end] "m"(passes_end) \
                         : "r12", "lr", "cc", "memory"); \
    } while (0)

INLINE uint32_t surplus_of(const int16_t *levels, size_t count)
{
    uint32_t total = 0;
    UNROLLED(4)
    for (size_t i = 0; i < count; ++i) {
        total += (uint16_t)levels[i];
    }
    return 128u * total;
}

INLINE void separate(totals_t totals, uint32_t surplus, int32_t *sums)
{
    sums[0] = (int32_t)(totals.from_0 - (totals.from_1 << 8) - surplus);
    sums[1] = (int32_t)(totals.from_1 - (totals.from_2 << 8) - surplus);
    sums[2] = (int32_t)(totals.from_2 - (totals.from_3 << 8) - surplus);
    sums[3] = (int32_t)(totals.from_3 - surplus);
}

#ifndef __thumb2__
#define NETWORK_THUMB_1

/* addend + a * b / 2^32, with halves rounded up, for |a| < 2^30 and b >= 0, from four products of halves.
 * The middle terms borrow 2^30, which keeps them from 0 to 2^32. */
INLINE int32_t add_high_product(int32_t addend, int32_t a, int32_t b)
{
    uint32_t a_low, b_low, middle, loan_and_half = 0x40008000u;
    __asm__(THUMB "uxth %2, %0\n asrs %0, %0, #16\n uxth %3, %1\n lsrs %1, %1, #16\n"
                  "movs %4, %3\n muls %4, %2, %4\n lsrs %4, %4, #16\n"
                  "muls %3, %0, %3\n adds %4, %3\n muls %2, %1, %2\n adds %4, %2\n adds %4, %5\n"
                  "muls %0, %1, %0\n lsrs %4, %4, #16\n adds %0, %4\n lsrs %5, %5, #16\n subs %0, %5"
            : "+l"(a), "+l"(b), "=&l"(a_low), "=&l"(b_low), "=&l"(middle), "+l"(loan_and_half)
            :
            : "cc");
    return addend + a;
}

/* Shorter than two comparisons and their jumps. */
INLINE int32_t saturate(int32_t value)
{
    return value >> 8 == 0 ? value : (uint8_t)(((uint32_t)value >> 31) - 1u);
}
#endif

#endif
