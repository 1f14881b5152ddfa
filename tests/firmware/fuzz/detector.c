/* Fuzzes the detector library. Six bytes describe a stretch of signal, so that a short input reaches the
 * extremes of many windows. Two instances take it in different pieces and must agree. */
#include <assert.h>
#include <string.h>

#include "arcforge.h"
#include "wire.h"

#define MOST_SAMPLES (12u * ARCFORGE_WINDOW_FRAMES * ARCFORGE_CHANNELS)

static size_t synthesise(reader_t *input, int16_t *samples)
{
    size_t count = 0;
    uint32_t noise = 1;
    while (input->left >= 6u && count < MOST_SAMPLES) {
        const uint32_t shape = wire_read(input, 1);
        const int32_t level = (int16_t)wire_read(input, 2) / (1 << (shape / 8u % 16u));
        const uint32_t period = wire_read(input, 2) % 2048u + 1u;
        const uint32_t length = wire_read(input, 1);
        for (uint32_t i = 0; i <= length * length / 8u && count < MOST_SAMPLES; i++) {
            noise = noise * 1664525u + 1013904223u;
            const int32_t ramp = (int32_t)(i % period) * 2 - (int32_t)period;
            const int32_t values[] = {
                level,
                i / period % 2u == 0u ? level : ~level,
                level * ramp / (int32_t)period,
                i % period == 0u ? level : 0,
                level * (int16_t)(noise >> 16) / 32768,
                noise >> 31 == 0u ? level : ~level,
                (count > period ? samples[count - period] : 0) + level,
                count > period ? ~samples[count - period] : level,
            };
            samples[count++] = (int16_t)values[shape % 8u];
        }
    }
    return count / ARCFORGE_CHANNELS;
}

static const arcforge_verdict_t *judge(arcforge_t *detector, const int16_t *window, size_t piece)
{
    for (size_t done = 0; done < ARCFORGE_WINDOW_FRAMES;) {
        const size_t left = ARCFORGE_WINDOW_FRAMES - done;
        assert(!arcforge_window_ready(detector));
        done += arcforge_push(detector, &window[done * ARCFORGE_CHANNELS], piece < left ? piece : left);
    }
    assert(arcforge_window_ready(detector) && arcforge_push(detector, window, 1) == 0u);
    (void)arcforge_extract(detector);
    return arcforge_classify(detector);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int16_t samples[MOST_SAMPLES];
    static arcforge_t whole, pieces;
    reader_t input = {.next = data, .left = size};
    const size_t piece = wire_read(&input, 1) + 1u;
    const size_t windows = synthesise(&input, samples) / ARCFORGE_WINDOW_FRAMES;
    arcforge_init(&whole);
    arcforge_init(&pieces);
    bool tripped = false;
    for (size_t i = 0; i < windows; i++) {
        const int16_t *const window = &samples[i * ARCFORGE_WINDOW_FRAMES * ARCFORGE_CHANNELS];
        const arcforge_verdict_t *const verdict = judge(&whole, window, ARCFORGE_WINDOW_FRAMES);
        assert(memcmp(verdict, judge(&pieces, window, piece), sizeof *verdict) == 0);
        assert(verdict->label < ARCFORGE_CLASSES && verdict->tripped >= tripped);
        tripped = verdict->tripped;
    }
    return 0;
}
