/* What the trip pin does for each kind of mechanism. */
#ifndef TRIP_OUTPUT_H
#define TRIP_OUTPUT_H

#include "board.h"
#include "config.h"

static inline void trip_output_close(void)
{
    board_drive_trip(!CONFIG_TRIP_LEVEL, 0);
}

static inline void trip_output_open(void)
{
    board_drive_trip(CONFIG_TRIP_LEVEL, CONFIG_TRIP_PULSE_MS);
}

#endif
