/* The Cortex-M DSP instructions that the network uses. Private to arcforge_network.c.
 *
 * A block of sums fills the registers. The statements are volatile so that the compiler keeps their order:
 * left free, it hoists the loads and spills the sums. */
#ifndef ARCFORGE_NETWORK_DSP_H
#define ARCFORGE_NETWORK_DSP_H

#include <stdint.h>

/* Two registers: four 16-bit values, or eight packed weights. */
typedef struct {
    uint32_t first;
    uint32_t second;
} pair_t;

/* LOAD_ALIGNED does not tell the compiler what it reads, so this goes before and after its uses. */
#define MEMORY_BARRIER() __asm__ volatile("" ::: "memory")

/* Eight bytes from `array + offset`, a word boundary. The offset is a constant, of at most 1,020 bytes. */
#define LOAD_ALIGNED(pair, array, offset) \
    __asm__ volatile("ldrd %0, %1, [%2, %3]" \
                     : "=r"((pair).first), "=r"((pair).second) \
                     : "r"(array), "i"(sizeof *(array) * (offset)))

INLINE uint32_t load_word(const void *address)
{
    uint32_t word;
    __builtin_memcpy(&word, address, sizeof word);
    return word;
}

/* LOAD_ALIGNED for any address. */
INLINE pair_t load_pair(const void *address)
{
    const pair_t pair = {load_word(address), load_word((const char *)address + 4)};
    return pair;
}

/* Four weights, from 8 bits each to 16. */
INLINE pair_t unpack(uint32_t word)
{
    pair_t weights;
    __asm__ volatile("sxtb16 %0, %1" : "=r"(weights.first) : "r"(word));
    __asm__ volatile("sxtb16 %0, %1, ror #8" : "=r"(weights.second) : "r"(word));
    return weights;
}

/* Two filters share 16-bit weights: the first's plus 256 times the second's. So only the first's need unpacking. */
INLINE pair_t first_of_pair(pair_t both)
{
    pair_t weights;
    __asm__ volatile("sxtb16 %0, %1" : "=r"(weights.first) : "r"(both.first));
    __asm__ volatile("sxtb16 %0, %1" : "=r"(weights.second) : "r"(both.second));
    return weights;
}

/* The second filter's products, from the sums over the shared weights, which may wrap, and over the first's. */
INLINE int32_t second_of_pair(int32_t both, int32_t first)
{
    return (int32_t)((uint32_t)both - (uint32_t)first) >> 8;
}

INLINE int32_t add_one(int32_t sum, int32_t level, int32_t weight)
{
    int32_t result;
    __asm__ volatile("mla %0, %1, %2, %3" : "=r"(result) : "r"(level), "r"(weight), "r"(sum));
    return result;
}

/* `sum` plus the products of the first two values. */
INLINE int32_t add_two(int32_t sum, pair_t x, pair_t w)
{
    int32_t result;
    __asm__ volatile("smlad %0, %1, %2, %3" : "=r"(result) : "r"(x.first), "r"(w.first), "r"(sum));
    return result;
}

/* `sum` plus the products of all four, in a new register, so that sums can start from one bias. */
INLINE int32_t start_four(int32_t sum, pair_t x, pair_t w)
{
    int32_t result = add_two(sum, x, w);
    __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(result) : "r"(x.second), "r"(w.second));
    return result;
}

/* The same in place. */
INLINE int32_t add_four(int32_t sum, pair_t x, pair_t w)
{
    __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x.first), "r"(w.first));
    __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x.second), "r"(w.second));
    return sum;
}

/* addend + a * b / 2^32, with halves rounded up. */
INLINE int32_t add_high_product(int32_t addend, int32_t a, int32_t b)
{
    int32_t result;
    __asm__("smmlar %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(addend));
    return result;
}

INLINE int32_t saturate(int32_t value)
{
    int32_t level;
    __asm__("usat %0, #8, %1" : "=r"(level) : "r"(value));
    return level;
}

/* Four int8 values as levels. */
INLINE void widen_four(const int8_t *values, int16_t *levels)
{
    const uint32_t word = load_word(values);
    uint32_t even, odd, first, second;
    __asm__("sxtab16 %0, %1, %2" : "=r"(even) : "r"(0x00800080u), "r"(word));
    __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(odd) : "r"(0x00800080u), "r"(word));
    __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(first) : "r"(even), "r"(odd));
    __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(second) : "r"(odd), "r"(even));
    __builtin_memcpy(levels, &first, sizeof first);
    __builtin_memcpy(levels + 2, &second, sizeof second);
}

/* Four levels as int8 values. */
INLINE void narrow_four(const int16_t *levels, int8_t *values)
{
    const pair_t pair = load_pair(levels);
    uint32_t even, odd;
    __asm__("pkhbt %0, %1, %2, lsl #16" : "=r"(even) : "r"(pair.first), "r"(pair.second));
    __asm__("pkhtb %0, %1, %2, asr #16" : "=r"(odd) : "r"(pair.second), "r"(pair.first));
    const uint32_t word = (even | odd << 8) ^ 0x80808080u;
    __builtin_memcpy(values, &word, sizeof word);
}

#endif
