#include "self_test.h"

#include "board.h"
#include "config.h"
#include "crc32.h"
#include "input_check.h"
#include "known_input.h"
#include "latch.h"
#include "sensor_test.h"
#include "verdict.h"

/* Either is about 70,000 instructions, far less than a window. */
#define IMAGE_STEP_BYTES 4096u
#define RAM_STEP_BYTES 8192u

typedef enum { RESTING, EXTRACTING, CLASSIFYING, AWAITING_INPUT, SUMMING_IMAGE, TESTING_RAM } phase_t;

static detector_memory_t *memory;
static phase_t phase;
static size_t progress; /* windows or bytes of the phase */
static uint32_t crc;
static bool for_button;
static uint32_t rested_at_ms;
static uint32_t passed;

static void enter(phase_t next)
{
    phase = next;
    progress = 0;
    crc = 0;
}

static void require(bool condition, cause_t cause)
{
    if (!condition) {
        latch_trip(cause);
    }
}

static size_t next_step(size_t total, size_t step)
{
    return total - progress < step ? total - progress : step;
}

static inline void exchange(uint32_t *ours, uint32_t *theirs, size_t words)
{
    for (size_t i = 0; i < words; i++) {
        const uint32_t was = ours[i];
        ours[i] = theirs[i];
        theirs[i] = was;
    }
}

/* Most of an instance is scratch, which holds nothing between calls. So the test keeps only the rest of its own,
 * and changes places with the live state for the length of a step. */
static void exchange_states(void)
{
#if ARCFORGE_TRIPS
    enum {
        HEAD = (offsetof(arcforge_t, scratch) + 3u) / 4u,
        SCRATCH_END = (offsetof(arcforge_t, scratch) + sizeof memory->detector.scratch) / 4u,
        SCRATCH = SCRATCH_END > HEAD ? SCRATCH_END - HEAD : 0
    };
    static uint32_t other[sizeof memory->words / 4u - SCRATCH];
    exchange(other, memory->words, HEAD);
    exchange(other + HEAD, memory->words + HEAD + SCRATCH, sizeof other / sizeof *other - HEAD);
#endif
}

static void extract(void)
{
    arcforge_t *const detector = &memory->detector;
    exchange_states();
    if (progress == 0u) {
        arcforge_init(detector);
    }
    const int16_t *const window = &known_samples[progress * ARCFORGE_WINDOW_FRAMES * ARCFORGE_CHANNELS];
    (void)arcforge_push(detector, window, ARCFORGE_WINDOW_FRAMES);
    (void)arcforge_extract(detector);
    exchange_states();
    phase = CLASSIFYING;
}

static void classify(void)
{
    uint8_t bytes[VERDICT_BYTES];
    writer_t verdict = {.data = bytes, .capacity = sizeof bytes};
    exchange_states();
    verdict_write(arcforge_classify(&memory->detector), &verdict);
    exchange_states();
    crc = crc32_update(crc, bytes, verdict.size);
    phase = EXTRACTING;
    if (++progress == known_windows) {
        require(crc == known_verdicts_crc, CAUSE_KNOWN_ARC);
        enter(AWAITING_INPUT);
    }
}

static void await_input(void)
{
    if (sensor_test_is_running() || !input_check_has_judged()) {
        return;
    }
    if (for_button && latch_cause() == CAUSE_NONE) {
        latch_trip(input_check_lacks_mains() ? CAUSE_SENSOR_OPEN : CAUSE_TEST_BUTTON);
    }
    for_button = false;
    enter(SUMMING_IMAGE);
}

static void sum_image(void)
{
    size_t total;
    const uint8_t *const image = board_image(&total);
    const size_t step = next_step(total, IMAGE_STEP_BYTES);
    crc = crc32_update(crc, &image[progress], step);
    progress += step;
    if (progress == total) {
        require(crc == board_image_crc(), CAUSE_IMAGE_CRC);
        enter(TESTING_RAM);
    }
}

static void test_ram(void)
{
    const size_t step = next_step(board_ram_bytes(), RAM_STEP_BYTES);
    require(board_ram_works(progress, step), CAUSE_RAM);
    progress += step;
    if (progress == board_ram_bytes()) {
        const uint32_t faults = latch_causes_seen() & ~(1u << CAUSE_ARC | 1u << CAUSE_TEST_BUTTON);
        passed += faults == 0u ? 1u : 0u;
        latch_close();
        rested_at_ms = board_millis();
        enter(RESTING);
    }
}

static void begin(proof_t proof)
{
    sensor_test_start(proof);
    enter(ARCFORGE_TRIPS ? EXTRACTING : AWAITING_INPUT);
}

void self_test_step(void)
{
    switch (phase) {
    case EXTRACTING:
        extract();
        break;
    case CLASSIFYING:
        classify();
        break;
    case AWAITING_INPUT:
        await_input();
        break;
    case SUMMING_IMAGE:
        sum_image();
        break;
    case TESTING_RAM:
        test_ram();
        break;
    default:
        if (board_millis() - rested_at_ms >= 1000u * CONFIG_SELF_TEST_PERIOD_S) {
            begin(PROOF_ROUTINE);
        }
        break;
    }
}

void self_test_start(detector_memory_t *live)
{
    memory = live;
    /* Contacts that a low pin opens stay open until this test has passed. */
    begin(CONFIG_TRIP_LEVEL ? PROOF_ROUTINE : PROOF_WINDING);
#if !ARCFORGE_TRIPS
    for (enter(EXTRACTING); phase != AWAITING_INPUT; board_watchdog_feed()) {
        self_test_step();
    }
#endif
}

void self_test_button(void)
{
    /* A second press must not put off the trip that the first is waiting for. */
    if (!for_button) {
        for_button = true;
        begin(PROOF_DEMANDED);
    }
}

uint32_t self_tests_passed(void)
{
    return passed;
}
