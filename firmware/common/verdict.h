#ifndef VERDICT_H
#define VERDICT_H

#include "arcforge.h"
#include "wire.h"

#define VERDICT_BYTES (2u * ARCFORGE_FEATURES + ARCFORGE_CLASSES + 2u)

/* A verdict as the bench receives it and as the self-test sums it. */
static inline void verdict_write(const arcforge_verdict_t *verdict, writer_t *out)
{
    for (size_t i = 0; i < ARCFORGE_FEATURES; i++) {
        wire_write(out, (uint16_t)verdict->features[i], 2);
    }
    for (size_t i = 0; i < ARCFORGE_CLASSES; i++) {
        wire_write(out, (uint8_t)verdict->scores[i], 1);
    }
    wire_write(out, verdict->label, 1);
    wire_write(out, verdict->tripped, 1);
}

#endif
