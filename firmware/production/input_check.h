/* Notices an input that has stopped measuring, and whether a current flows. A flat input at zero is a
 * circuit with no load. */
#ifndef INPUT_CHECK_H
#define INPUT_CHECK_H

#include <stddef.h>
#include <stdint.h>

#include "app.h"

/* Takes whole frames of 12-bit readings. */
cause_t input_check(const uint16_t *readings, size_t frames);

/* True once the input has been judged for the first time. */
bool input_check_has_judged(void);

/* Whether the line voltage is measured, and was missing when it was last judged. */
bool input_check_lacks_mains(void);

/* Whether the first channel has shown a current since the last call. */
bool input_check_saw_current(void);

#endif
