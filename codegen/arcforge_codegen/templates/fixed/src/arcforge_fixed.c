#include "arcforge_fixed.h"

int32_t arcforge_bit_length(uint64_t value)
{
#ifdef __GNUC__
    return value == 0 ? 0 : 64 - __builtin_clzll(value);
#else
    int32_t length = 0;
    for (; value != 0; value >>= 1) {
        length++;
    }
    return length;
#endif
}

int32_t arcforge_log2_q8(uint64_t value)
{
    if (value == 0) {
        return 0;
    }
    const int32_t whole = arcforge_bit_length(value) - 1;
    const int32_t x_q15 = (int32_t)((value << (63 - whole)) >> 48) - 32768;
    /* log2(1 + x) is x + x (1 - x) (0.4208 - 0.1564 x) to within 0.0011. */
    const int32_t arch_q15 = (x_q15 * (32768 - x_q15)) >> 15;
    const int32_t fraction_q15 = x_q15 + ((arch_q15 * (13790 - ((5125 * x_q15) >> 15))) >> 15);
    return whole * 256 + ((fraction_q15 + 64) >> 7);
}

uint32_t arcforge_sqrt(uint64_t value)
{
    if (value == 0) {
        return 0;
    }
    const int32_t length = arcforge_bit_length(value);
    const int32_t dropped = length > 32 ? (length - 31) / 2 : 0;
    const uint32_t top = (uint32_t)(value >> (2 * dropped));
    /* The first guess is within a factor of 1.42, from which three Newton steps give 16 bits. */
    uint32_t root = 1U << (length / 2 - dropped);
    for (int step = 0; step < 3; step++) {
        root = (root + top / root) / 2;
    }
    return (root > 65535U ? 65535U : root) << dropped;
}

uint32_t arcforge_quotient(uint64_t numerator, uint64_t denominator)
{
    if (denominator == 0) {
        return 0;
    }
    if ((numerator >> 16) >= denominator) {
        return 65535;
    }
    /* Dropping low bits leaves a 32-bit division, which is one instruction on a Cortex-M4. */
    const int32_t length = arcforge_bit_length(denominator);
    const int32_t dropped = length > 16 ? length - 16 : 0;
    const uint32_t quotient = (uint32_t)(numerator >> dropped) / (uint32_t)(denominator >> dropped);
    return quotient > 65535U ? 65535U : quotient;
}
