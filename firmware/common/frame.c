#include "frame.h"

#include "crc32.h"

/* The CRC-32 of any message followed by its own CRC. */
#define CRC_RESIDUE 0x2144DF1Cu
#define FULL_RUN 255u

static void append(frame_parser_t *self, uint8_t byte)
{
    if (self->size < sizeof self->body) {
        self->body[self->size++] = byte;
    } else {
        self->too_long = true;
    }
}

bool frame_parse(frame_parser_t *self, uint8_t byte, reader_t *message)
{
    if (byte == 0u) {
        const bool intact = !self->too_long && self->run_left == 0u && self->size > FRAME_CRC_BYTES &&
                            crc32_update(0, self->body, self->size) == CRC_RESIDUE;
        if (intact) {
            *message = (reader_t){.next = self->body, .left = self->size - FRAME_CRC_BYTES};
        }
        self->size = 0;
        self->run_left = 0;
        self->zero_follows = false;
        self->too_long = false;
        return intact;
    }
    if (self->run_left > 0u) {
        append(self, byte);
        self->run_left--;
    } else {
        if (self->zero_follows) {
            append(self, 0);
        }
        self->run_left = (uint8_t)(byte - 1u);
        self->zero_follows = byte != FULL_RUN;
    }
    return false;
}

size_t frame_encode(const uint8_t *message, size_t bytes, uint8_t frame[FRAME_MAX_BYTES])
{
    const uint32_t crc = crc32_update(0, message, bytes);
    size_t code_at = 1;
    size_t end = 2;
    frame[0] = 0;
    for (size_t i = 0; i < bytes + FRAME_CRC_BYTES; i++) {
        const uint8_t byte = (uint8_t)(i < bytes ? message[i] : crc >> (8u * (i - bytes)));
        if (byte != 0u) {
            frame[end++] = byte;
        }
        if (byte == 0u || end - code_at == FULL_RUN) {
            frame[code_at] = (uint8_t)(end - code_at);
            code_at = end++;
        }
    }
    frame[code_at] = (uint8_t)(end - code_at);
    frame[end] = 0;
    return end + 1u;
}
