/* Each channel's place in the 12-bit ADC's range, and the samples that the detector gets of its readings. */
#ifndef CHANNELS_H
#define CHANNELS_H

#include "arcforge.h"
#include "config.h"

#define TOP_READING 4095u
/* Of the current, peak to peak. At the default scale this is 2.2 A RMS, under the least that the standards test. */
#define LOAD_COUNTS 128u

static inline uint32_t channel_zero(size_t channel)
{
    static const uint16_t zeros[ARCFORGE_CHANNELS] = CONFIG_ZERO_COUNTS;
    return zeros[channel];
}

static inline bool channel_is_unipolar(size_t channel)
{
    return (ARCFORGE_UNIPOLAR_CHANNELS >> channel & 1u) != 0u;
}

static inline int16_t channel_sample(size_t channel, uint16_t reading)
{
    /* On a scale where the top of the channel's range is 4096, raised by as much. */
    const int32_t gain = channel_is_unipolar(channel) ? 1 : 2;
    const int32_t bottom = channel_is_unipolar(channel) ? 4096 : 0, top = 8192 - gain;
    const int32_t raised = gain * ((int32_t)(reading & TOP_READING) - (int32_t)channel_zero(channel)) + 4096;
    const int32_t limited = raised < bottom ? bottom : raised > top ? top : raised;
    /* The same span in the project's bits. Dividing a signed count would flatten it around zero. */
    const uint32_t half_range = 1u << (ARCFORGE_ADC_BITS - 1);
    return (int16_t)((int32_t)((uint32_t)limited * half_range / 4096u) - (int32_t)half_range);
}

#endif
