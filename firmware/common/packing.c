#include "packing.h"

#define GROUP 16u

static uint16_t previous(const int16_t *samples, size_t i)
{
    return (uint16_t)(i < ARCFORGE_CHANNELS ? 0 : samples[i - ARCFORGE_CHANNELS]);
}

/* The difference modulo 2^16, with 0, -1, 1, -2 ... numbered 0, 1, 2, 3 ... */
static uint32_t folded_difference(const int16_t *samples, size_t i)
{
    const uint32_t difference = (uint16_t)((uint16_t)samples[i] - previous(samples, i));
    return (uint16_t)((difference << 1) ^ (0u - (difference >> 15)));
}

void pack_samples(const int16_t *samples, size_t count, writer_t *block)
{
    uint8_t widths[PROTOCOL_BLOCK_SAMPLES / GROUP] = {0};
    wire_write(block, (uint32_t)count, 2);
    for (size_t i = 0; i < count; i++) {
        while (folded_difference(samples, i) >> widths[i / GROUP] != 0u) {
            widths[i / GROUP]++;
        }
    }
    for (size_t i = 0; i < count; i += GROUP) {
        wire_write(block, widths[i / GROUP], 1);
    }

    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        bits |= folded_difference(samples, i) << held;
        for (held += widths[i / GROUP]; held >= 8u; held -= 8u) {
            wire_write(block, bits, 1);
            bits >>= 8;
        }
    }
    wire_write(block, bits, held > 0u ? 1u : 0u);
}

size_t unpack_samples(reader_t *block, int16_t samples[PROTOCOL_BLOCK_SAMPLES])
{
    uint8_t widths[PROTOCOL_BLOCK_SAMPLES / GROUP] = {0};
    const size_t count = wire_read(block, 2);
    if (count > PROTOCOL_BLOCK_SAMPLES) {
        return 0;
    }
    for (size_t i = 0; i < count; i += GROUP) {
        widths[i / GROUP] = (uint8_t)wire_read(block, 1);
        if (widths[i / GROUP] > 16u) {
            return 0;
        }
    }

    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < count; i++) {
        const unsigned width = widths[i / GROUP];
        for (; held < width; held += 8u) {
            bits |= wire_read(block, 1) << held;
        }
        const uint32_t folded = bits & ((1u << width) - 1u);
        bits >>= width;
        held -= width;
        samples[i] = (int16_t)(uint16_t)(previous(samples, i) + ((folded >> 1) ^ (0u - (folded & 1u))));
    }
    return wire_read_all(block) ? count : 0u;
}
