#include "input_check.h"

#include "arcforge.h"
#include "board.h"
#include "config.h"

/* Two mains cycles and more: a clipped inrush or arc comes back from the rail within one. */
#define SPAN_FRAMES (ARCFORGE_SAMPLE_RATE_HZ / 20u)
#define TOP_READING 4095u
#define RAIL_MARGIN 64u
/* A reading that never changes is a fault only this far from zero, where no load would not put it. */
#define ZERO_MARGIN 32u
/* Peak to peak. Less is noise; the test winding must give more. */
#define SIGNAL_COUNTS 24u

typedef enum { SENSOR_PROVEN, SENSOR_IN_DOUBT, SENSOR_EXCITED } sensor_t;

static uint16_t lowest[ARCFORGE_CHANNELS];
static uint16_t highest[ARCFORGE_CHANNELS];
static uint32_t span_filled;
static sensor_t sensor;

static cause_t judge_sensor(void)
{
    const sensor_t before = sensor;
    sensor = SENSOR_PROVEN;
    if (before == SENSOR_PROVEN || (unsigned)(highest[0] - lowest[0]) >= SIGNAL_COUNTS) {
        return CAUSE_NONE;
    }
    if (before == SENSOR_EXCITED) {
        return CAUSE_SENSOR_OPEN;
    }
    /* Only into a quiet input, so the burst never disturbs a current that is being judged. */
    board_excite_test_winding();
    sensor = SENSOR_EXCITED;
    return CAUSE_NONE;
}

static cause_t judge_span(void)
{
    for (size_t i = 0; i < ARCFORGE_CHANNELS; i++) {
        if (highest[i] <= RAIL_MARGIN || lowest[i] >= TOP_READING - RAIL_MARGIN) {
            return CAUSE_INPUT_RAILED;
        }
        const bool near_zero =
            lowest[i] >= CONFIG_ZERO_COUNT - ZERO_MARGIN && lowest[i] <= CONFIG_ZERO_COUNT + ZERO_MARGIN;
        if (lowest[i] == highest[i] && !near_zero) {
            return CAUSE_INPUT_STUCK;
        }
    }
    return judge_sensor();
}

cause_t input_check(const uint16_t *readings, size_t frames)
{
    cause_t cause = CAUSE_NONE;
    for (size_t frame = 0; frame < frames; frame++) {
        for (size_t i = 0; i < ARCFORGE_CHANNELS; i++) {
            const uint16_t reading = readings[frame * ARCFORGE_CHANNELS + i];
            lowest[i] = span_filled == 0u || reading < lowest[i] ? reading : lowest[i];
            highest[i] = span_filled == 0u || reading > highest[i] ? reading : highest[i];
        }
        if (++span_filled == SPAN_FRAMES) {
            span_filled = 0;
            cause = cause == CAUSE_NONE ? judge_span() : cause;
        }
    }
    return cause;
}

void input_check_prove_sensor(void)
{
    if (CONFIG_HAS_TEST_WINDING && sensor == SENSOR_PROVEN) {
        sensor = SENSOR_IN_DOUBT;
    }
}
