/* The trip and its cause. Only a power cycle, other firmware or latch_clear() takes them away. */
#ifndef LATCH_H
#define LATCH_H

#include <stdint.h>

#include "app.h"

/* Takes up where the last run left off, and drives the trip pin accordingly. */
void latch_start(void);
/* Call on each pass of the main loop. */
void latch_poll(void);

/* Also works in a fault handler. */
void latch_trip(cause_t cause);
void latch_clear(void);

cause_t latch_cause(void);
uint32_t latch_causes_seen(void);

#endif
