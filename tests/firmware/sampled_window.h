/* The C of SampledWindow in detectors.py. */
#ifndef ARCFORGE_FRONT_END_H
#define ARCFORGE_FRONT_END_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int16_t samples[1700 * 3];
    size_t count;
} arcforge_front_end_t;
typedef char arcforge_front_end_scratch_t;

static inline void arcforge_front_end_init(arcforge_front_end_t *self)
{
    self->count = 0;
}

static inline bool arcforge_front_end_ready(const arcforge_front_end_t *self)
{
    return self->count == 1700 * 3;
}

static inline size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    size_t taken = 0;
    while (taken < 3 * frames && !arcforge_front_end_ready(self)) {
        self->samples[self->count++] = samples[taken++];
    }
    return taken / 3;
}

static inline void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *scratch,
                                              int16_t *features)
{
    (void)scratch;
    for (size_t i = 0; i < 300; i++) {
        features[i] = self->samples[17 * i];
    }
    self->count = 0;
}

#endif
