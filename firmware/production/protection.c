#include "protection.h"

#include "board.h"
#include "channels.h"
#include "events.h"
#include "input_check.h"
#include "latch.h"
#include "recorder.h"
#include "self_test.h"
#include "sensor_test.h"

#define BLOCK_FRAMES ((CONFIG_SCARCE_RAM ? 64u : 256u) / ARCFORGE_CHANNELS)
#define SILENCE_LIMIT_MS (10u + 2000u / ARCFORGE_SAMPLE_RATE_HZ)
/* Windows in a row that may leave no time for the self-test. */
#define STARVATION_LIMIT 100u

static volatile uint16_t ring[CONFIG_BUFFER_SAMPLES] __attribute__((aligned(4)));
static detector_memory_t live;
static protection_log_t record;
static uint32_t window_filled;
static uint32_t last_sample_ms;
static uint32_t starved_windows;

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static bool is_overwritten(uint32_t sample)
{
    return board_samples_written() - sample >= CONFIG_BUFFER_SAMPLES;
}

static uint32_t frames_waiting(void)
{
    return (board_samples_written() - record.samples) / ARCFORGE_CHANNELS;
}

static void trip_if_any(cause_t fault)
{
    if (fault != CAUSE_NONE) {
        latch_trip(fault);
    }
}

static void judge_window(void)
{
    (void)arcforge_extract(&live.detector);
    const arcforge_verdict_t *const verdict = arcforge_classify(&live.detector);
    if (verdict->tripped) {
        latch_trip(CAUSE_ARC);
    }
    const uint32_t delay = frames_waiting();
    record.worst_delay_frames = delay > record.worst_delay_frames ? delay : record.worst_delay_frames;

    kept_verdict_t *const kept = &record.verdicts[record.windows++ % VERDICTS_KEPT];
    for (size_t i = 0; i < ARCFORGE_CLASSES; i++) {
        kept->scores[i] = verdict->scores[i];
    }
    kept->label = verdict->label;
    kept->cause = (uint8_t)latch_cause();
#if ARCFORGE_MONITORS
    events_note(&live.detector, verdict, record.windows);
#endif

    if (!board_stack_has_room()) {
        latch_trip(CAUSE_STACK);
    }
    /* Now is the longest time until the next verdict is due. */
    if (delay < ARCFORGE_WINDOW_FRAMES) {
        starved_windows = 0;
        self_test_step();
    } else if (++starved_windows >= STARVATION_LIMIT) {
        latch_trip(CAUSE_SELF_TEST_STARVED);
    }
}

static void take(size_t frames)
{
    static uint16_t readings[BLOCK_FRAMES * ARCFORGE_CHANNELS];
    static int16_t samples[BLOCK_FRAMES * ARCFORGE_CHANNELS];
    const size_t count = frames * ARCFORGE_CHANNELS;
    for (size_t channel = 0; channel < ARCFORGE_CHANNELS; channel++) {
        for (size_t i = channel; i < count; i += ARCFORGE_CHANNELS) {
            readings[i] = ring[(record.samples + i) % CONFIG_BUFFER_SAMPLES];
            samples[i] = channel_sample(channel, readings[i]);
        }
    }
    /* Checked after the copy, because DMA may catch up during it. */
    if (is_overwritten(record.samples)) {
        latch_trip(CAUSE_OVERRUN);
        record.samples += frames_waiting() * ARCFORGE_CHANNELS;
        return;
    }
    recorder_add(samples, count);
    trip_if_any(input_check(readings, frames));
    trip_if_any(sensor_test_take(readings, frames, record.samples));
    record.samples += (uint32_t)count;
    window_filled += (uint32_t)arcforge_push(&live.detector, samples, frames);
    if (arcforge_window_ready(&live.detector)) {
        window_filled = 0;
        judge_window();
    }
}

void protection_start(void)
{
    /* The periodic test must keep off the ring while DMA fills it, so it is tested here. */
    for (size_t i = 0; i < CONFIG_BUFFER_SAMPLES; i++) {
        ring[i] = 0xFFFu;
        const uint16_t ones = ring[i];
        ring[i] = 0;
        if (ones != 0xFFFu || ring[i] != 0u) {
            latch_trip(CAUSE_RAM);
        }
    }
    self_test_start(&live);
    arcforge_init(&live.detector);
    record.samples = board_samples_written();
    board_sampling_start(ring);
    last_sample_ms = board_millis();
}

bool protection_poll(void)
{
    if (board_sampling_failed()) {
        latch_trip(CAUSE_OVERRUN);
    }
    const uint32_t now_ms = board_millis();
    const uint32_t waiting = frames_waiting();
    if (waiting == 0u) {
        if (now_ms - last_sample_ms > SILENCE_LIMIT_MS) {
            latch_trip(CAUSE_SAMPLING_STOPPED);
        }
        return false;
    }
    last_sample_ms = now_ms;
    /* Stopping at the window's end makes the record end on the very sample that tripped. */
    take(least(least(waiting, BLOCK_FRAMES), ARCFORGE_WINDOW_FRAMES - window_filled));
    return true;
}

bool protection_is_behind(void)
{
    return frames_waiting() >= BLOCK_FRAMES;
}

const protection_log_t *protection_log(void)
{
    return &record;
}

bool protection_peek(uint32_t first, size_t count, int16_t *samples)
{
    /* The numbers wrap in the midst of a frame, so a reading's channel is told from a recent frame. */
    const uint32_t earlier_frame = record.samples - ARCFORGE_CHANNELS * CONFIG_BUFFER_SAMPLES;
    /* cppcheck-suppress moduloofone */
    size_t channel = (first - earlier_frame) % ARCFORGE_CHANNELS;
    for (size_t i = 0; i < count; i++) {
        samples[i] = channel_sample(channel, ring[(first + i) % CONFIG_BUFFER_SAMPLES]);
        channel = channel + 1u == ARCFORGE_CHANNELS ? 0u : channel + 1u;
    }
    return !is_overwritten(first);
}
