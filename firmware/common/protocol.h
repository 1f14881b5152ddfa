/* The serial protocol's numbers. docs/protocol.md has the layouts. */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include "arcforge.h"

#define PROTOCOL_VERSION 1u

/* Requests that the host may have unanswered. The HIL image keeps as many replies, to send them again. */
#define PROTOCOL_IN_FLIGHT 8u
#define PROTOCOL_BLOCK_SAMPLES 256u

#define HEADER_BYTES 4u
#define PACKED_BLOCK_BYTES (2u + PROTOCOL_BLOCK_SAMPLES / 16u + 2u * PROTOCOL_BLOCK_SAMPLES)
#define WINDOW_RESULT_BYTES (2u * ARCFORGE_FEATURES + ARCFORGE_CLASSES + 2u + 12u)
#define PAYLOAD_MAX_BYTES (WINDOW_RESULT_BYTES > PACKED_BLOCK_BYTES ? WINDOW_RESULT_BYTES : PACKED_BLOCK_BYTES)
#define MESSAGE_MAX_BYTES (HEADER_BYTES + PAYLOAD_MAX_BYTES)

typedef enum {
    REQUEST_HELLO = 0x01,
    REQUEST_STACK = 0x02,
    /* The HIL image */
    REQUEST_RESTART = 0x10,
    REQUEST_SAMPLES = 0x11,
    /* The production image */
    REQUEST_STATUS = 0x20,
    REQUEST_VERDICTS = 0x21,
    REQUEST_LIVE = 0x22,
    REQUEST_RECORD = 0x23,
    /* That of a feeder monitor */
    REQUEST_EVENTS = 0x24,
    REQUEST_EVENT_RECORD = 0x25
} request_t;

typedef enum {
    REPLY_NOT_YET = 0, /* never sent: the handler wants the same request again later */
    REPLY_DONE = 0x80,
    REPLY_OUT_OF_ORDER,
    REPLY_NO_SESSION,
    REPLY_UNKNOWN,
    REPLY_MALFORMED,
    REPLY_GONE
} reply_t;

typedef enum { IMAGE_PRODUCTION, IMAGE_HIL } image_t;

#endif
