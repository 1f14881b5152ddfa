/* Frames on a byte stream: 0, COBS(message, CRC-32), 0. Any damage costs only the frames that it touches. */
#ifndef FRAME_H
#define FRAME_H

#include "protocol.h"
#include "wire.h"

#define FRAME_CRC_BYTES 4u
#define FRAME_BODY_BYTES (MESSAGE_MAX_BYTES + FRAME_CRC_BYTES)
#define FRAME_MAX_BYTES (FRAME_BODY_BYTES + FRAME_BODY_BYTES / 254u + 3u)

/* All zeros is a parser that waits for a frame. */
typedef struct {
    uint8_t body[FRAME_BODY_BYTES];
    size_t size;
    uint8_t run_left;   /* bytes until the next COBS code */
    bool zero_follows;  /* the current run stands for its bytes and a zero */
    bool too_long;
} frame_parser_t;

/* True if `byte` ends an intact frame. `message` then points into the parser, until the next call. */
bool frame_parse(frame_parser_t *self, uint8_t byte, reader_t *message);

/* Frames up to MESSAGE_MAX_BYTES, and returns the frame's length. */
size_t frame_encode(const uint8_t *message, size_t bytes, uint8_t frame[FRAME_MAX_BYTES]);

#endif
