/* The C of Roughness in detectors.py. */
#ifndef ARCFORGE_FRONT_END_H
#define ARCFORGE_FRONT_END_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int32_t last, steps, count;
} arcforge_front_end_t;
typedef char arcforge_front_end_scratch_t;

static inline void arcforge_front_end_init(arcforge_front_end_t *self)
{
    self->last = self->steps = self->count = 0;
}

static inline bool arcforge_front_end_ready(const arcforge_front_end_t *self)
{
    return self->count == 500;
}

static inline size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    size_t taken = 0;
    for (; taken < frames && !arcforge_front_end_ready(self); taken++, self->count++) {
        const int32_t sample = samples[STRIDE * taken];
        self->steps += sample > self->last ? sample - self->last : self->last - sample;
        self->last = sample;
    }
    return taken;
}

static inline void arcforge_front_end_extract(arcforge_front_end_t *self, arcforge_front_end_scratch_t *scratch,
                                              int16_t *features)
{
    (void)scratch;
    features[0] = (int16_t)(self->steps / 1000);
    self->steps = self->count = 0;
}

#endif
