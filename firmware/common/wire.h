/* Little-endian fields, read and written within bounds. */
#ifndef WIRE_H
#define WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reading past the end gives zeros and sets `failed`, so a parser needs one check, at its end. */
typedef struct {
    const uint8_t *next;
    size_t left;
    bool failed;
} reader_t;

/* What does not fit is dropped. */
typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} writer_t;

static inline uint32_t wire_read(reader_t *self, size_t bytes)
{
    uint32_t value = 0;
    if (self->left < bytes) {
        self->failed = true;
        return 0;
    }
    for (size_t i = 0; i < bytes; i++) {
        value |= (uint32_t)self->next[i] << (8u * i);
    }
    self->next += bytes;
    self->left -= bytes;
    return value;
}

/* True if every field was there, and nothing else. */
static inline bool wire_read_all(const reader_t *self)
{
    return !self->failed && self->left == 0u;
}

static inline void wire_write(writer_t *self, uint32_t value, size_t bytes)
{
    for (size_t i = 0; i < bytes && self->size < self->capacity; i++) {
        self->data[self->size++] = (uint8_t)(value >> (8u * i));
    }
}

#endif
