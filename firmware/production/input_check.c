#include "input_check.h"

#include "channels.h"

/* Two mains cycles and more: a clipped inrush or arc comes back from the rail within one. */
#define SPAN_FRAMES (ARCFORGE_SAMPLE_RATE_HZ / 20u)
#define RAIL_MARGIN 64u
/* A steady reading is a fault only this far from zero, where no load would not put it. */
#define ZERO_MARGIN 32u
/* Steady means that it moves by less than this part of its distance from there. A current transformer's
 * tail after a half-wave load moves more, with any time constant up to 1.5 s. */
#define STEADY_DIVISOR 32u
/* However noisy it is, alternating current does not stay this far to one side for 3 s. Nor does a working
 * unipolar sensor stay at the top of its range, though an arc or a load may take it there. */
#define ASIDE_COUNTS 128u
#define ASIDE_SPANS 60u
/* The mean deviation of a current: 0.45 A at the default scale. A test burst gives 4. */
#define CURRENT_COUNTS 8u
/* No current flows without a voltage; the spans allow for a fault that pulls it down. With no current either, it
 * may be an interruption of the mains, which the standards test for 5 s. */
#define UNPOWERED_LOAD_SPANS 3u
#define NO_MAINS_SPANS 200u

static uint16_t lowest[ARCFORGE_CHANNELS];
static uint16_t highest[ARCFORGE_CHANNELS];
static uint32_t span_filled;
static uint32_t spans_aside[ARCFORGE_CHANNELS];
static uint32_t spans_without_mains, loaded_spans_without_mains;
static bool has_judged;

/* Of the first channel: the last span's mean, and this span's sums. */
static uint32_t level, sum, deviation;
static bool saw_current;

/* How close the span came to zero. */
static uint32_t distance_from_zero(size_t channel)
{
    const uint32_t zero = channel_zero(channel);
    if (lowest[channel] > zero) {
        return lowest[channel] - zero;
    }
    return highest[channel] < zero ? zero - highest[channel] : 0u;
}

static uint32_t swing(size_t channel)
{
    return (uint32_t)(highest[channel] - lowest[channel]);
}

/* Counts the spans in a row for which something has held, and tells whether they are enough. */
static bool has_lasted(uint32_t *spans, bool holds, uint32_t enough)
{
    *spans = holds ? *spans + (*spans < enough ? 1u : 0u) : 0u;
    return *spans >= enough;
}

static cause_t judge_channel(size_t channel)
{
    static const uint16_t floors[ARCFORGE_CHANNELS] = CONFIG_FLOOR_COUNTS;
    const bool is_at_top = lowest[channel] >= TOP_READING - RAIL_MARGIN;
    if (highest[channel] < floors[channel]) {
        return CAUSE_INPUT_RAILED;
    }
    if (channel_is_unipolar(channel)) {
        /* It may rest at any level, the bottom rail included. */
        return has_lasted(&spans_aside[channel], is_at_top, ASIDE_SPANS) ? CAUSE_INPUT_RAILED : CAUSE_NONE;
    }
    if (highest[channel] <= RAIL_MARGIN || is_at_top) {
        return CAUSE_INPUT_RAILED;
    }
    const uint32_t distance = distance_from_zero(channel);
    const bool stays_aside = channel == 0u && has_lasted(&spans_aside[channel], distance > ASIDE_COUNTS, ASIDE_SPANS);
    return stays_aside || distance > ZERO_MARGIN + STEADY_DIVISOR * swing(channel) ? CAUSE_INPUT_STUCK : CAUSE_NONE;
}

static cause_t judge_mains(void)
{
#if CONFIG_LEAST_MAINS_SWING > 0
    const bool is_missing = swing(1) < CONFIG_LEAST_MAINS_SWING;
#else
    const bool is_missing = false;
#endif
    const bool under_load =
        has_lasted(&loaded_spans_without_mains, is_missing && swing(0) >= LOAD_COUNTS, UNPOWERED_LOAD_SPANS);
    return has_lasted(&spans_without_mains, is_missing, NO_MAINS_SPANS) || under_load ? CAUSE_SENSOR_OPEN : CAUSE_NONE;
}

static cause_t judge_span(void)
{
    has_judged = true;
    cause_t cause = judge_mains();
    for (size_t channel = 0; channel < ARCFORGE_CHANNELS; channel++) {
        const cause_t own = judge_channel(channel);
        cause = cause == CAUSE_NONE ? own : cause;
    }
    return cause;
}

static void add_to_span(const uint16_t *readings, size_t frames)
{
    const size_t count = frames * ARCFORGE_CHANNELS;
    for (size_t channel = 0; channel < ARCFORGE_CHANNELS; channel++) {
        uint32_t low = span_filled == 0u ? TOP_READING : lowest[channel];
        uint32_t high = span_filled == 0u ? 0u : highest[channel];
        for (size_t i = channel; i < count; i += ARCFORGE_CHANNELS) {
            low = readings[i] < low ? readings[i] : low;
            high = readings[i] > high ? readings[i] : high;
        }
        lowest[channel] = (uint16_t)low;
        highest[channel] = (uint16_t)high;
    }
    level = has_judged ? level : channel_zero(0);
    /* Only a breaker can be closed behind the board's back. */
    for (size_t i = 0; CONFIG_TRIP_PULSE_MS != 0u && i < count; i += ARCFORGE_CHANNELS) {
        sum += readings[i];
        deviation += readings[i] > level ? readings[i] - level : level - readings[i];
    }
    saw_current = saw_current || deviation >= CURRENT_COUNTS * SPAN_FRAMES;
    span_filled += (uint32_t)frames;
}

cause_t input_check(const uint16_t *readings, size_t frames)
{
    cause_t cause = CAUSE_NONE;
    for (size_t done = 0; done < frames;) {
        const size_t room = SPAN_FRAMES - span_filled;
        const size_t step = frames - done < room ? frames - done : room;
        add_to_span(&readings[done * ARCFORGE_CHANNELS], step);
        done += step;
        if (span_filled == SPAN_FRAMES) {
            cause = cause == CAUSE_NONE ? judge_span() : cause;
            level = sum / SPAN_FRAMES;
            span_filled = sum = deviation = 0;
        }
    }
    return cause;
}

bool input_check_has_judged(void)
{
    return has_judged;
}

bool input_check_lacks_mains(void)
{
    return spans_without_mains > 0u;
}

bool input_check_saw_current(void)
{
    const bool seen = saw_current;
    saw_current = false;
    return seen;
}
