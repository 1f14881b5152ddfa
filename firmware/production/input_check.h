/* Notices an input that has stopped measuring. A flat input at zero is a circuit with no load. */
#ifndef INPUT_CHECK_H
#define INPUT_CHECK_H

#include <stddef.h>
#include <stdint.h>

#include "app.h"

/* Takes whole frames of 12-bit readings. */
cause_t input_check(const uint16_t *readings, size_t frames);

/* Asks for proof that the first channel's sensor is connected: a load current or, when there is none, the
 * test winding's. Does nothing on a board without a test winding. */
void input_check_prove_sensor(void);

#endif
