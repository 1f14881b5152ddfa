/* A simulated arc, and the CRC-32 of the verdicts that the host's build of the library gave on it. */
#ifndef KNOWN_INPUT_H
#define KNOWN_INPUT_H

#include <stddef.h>
#include <stdint.h>

extern const int16_t known_samples[];
extern const size_t known_windows;
extern const uint32_t known_verdicts_crc;

#endif
