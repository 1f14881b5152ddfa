#ifndef CRC32_H
#define CRC32_H

#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of zlib and Ethernet. Start from 0; pass a result back in to continue it. */
uint32_t crc32_update(uint32_t crc, const void *data, size_t bytes);

#endif
