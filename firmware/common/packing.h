/* Blocks of samples as differences, each group of 16 in as few bits as it needs. */
#ifndef PACKING_H
#define PACKING_H

#include "protocol.h"
#include "wire.h"

/* `count` is at most PROTOCOL_BLOCK_SAMPLES. */
void pack_samples(const int16_t *samples, size_t count, writer_t *block);

/* Returns the number of samples, or 0 for a malformed block. */
size_t unpack_samples(reader_t *block, int16_t samples[PROTOCOL_BLOCK_SAMPLES]);

#endif
