#include "sensor_test.h"

#include "board.h"
#include "channels.h"

/* Before each burst, the input is watched for a load for a mains cycle or more. */
#define WATCH_FRAMES (ARCFORGE_SAMPLE_RATE_HZ / 50u)
/* A rough load can hide a burst. Each attempt watches 1 ms longer, to meet another part of the cycle. */
#define ATTEMPTS 8u
#define STAGGER_FRAMES (ARCFORGE_SAMPLE_RATE_HZ / 1000u)
#define PULSE_COUNTS 24
#define SLOTS (2u * WINDING_PULSES + 1u)

static enum { PROVEN, WATCHING, EXCITED } state;
static bool load_will_do;
static uint32_t attempts, watched;
static uint16_t lowest, highest;
static uint32_t slot_sums[SLOTS], slot_frames[SLOTS];

static void begin_watching(void)
{
    state = WATCHING;
    watched = 0;
    lowest = UINT16_MAX;
    highest = 0;
}

static cause_t fail_attempt(void)
{
    if (++attempts == ATTEMPTS) {
        state = PROVEN; /* The trip says the rest. */
        return CAUSE_SENSOR_OPEN;
    }
    begin_watching();
    return CAUSE_NONE;
}

static cause_t watch(uint16_t reading)
{
    lowest = reading < lowest ? reading : lowest;
    highest = reading > highest ? reading : highest;
    if (++watched < WATCH_FRAMES + attempts * STAGGER_FRAMES) {
        return CAUSE_NONE;
    }
    if (load_will_do && (unsigned)(highest - lowest) >= LOAD_COUNTS) {
        state = PROVEN;
        return CAUSE_NONE;
    }
    if (!CONFIG_HAS_TEST_WINDING) {
        return fail_attempt();
    }
    for (size_t slot = 0; slot < SLOTS; slot++) {
        slot_sums[slot] = slot_frames[slot] = 0;
    }
    board_excite_test_winding();
    state = EXCITED;
    return CAUSE_NONE;
}

static int32_t slot_mean(size_t slot)
{
    return slot_frames[slot] == 0u ? 0 : (int32_t)(slot_sums[slot] / slot_frames[slot]);
}

/* Every pulse must stand out from the gaps on both sides of it, and all the same way. That second difference
 * leaves under 2% of a mains-frequency hum, and a slot's mean leaves little of noise. */
static bool burst_was_seen(void)
{
    unsigned above = 0, below = 0;
    for (size_t slot = 1; slot < SLOTS; slot += 2u) {
        const int32_t height = slot_mean(slot) - (slot_mean(slot - 1u) + slot_mean(slot + 1u)) / 2;
        above += height >= PULSE_COUNTS ? 1u : 0u;
        below += height <= -PULSE_COUNTS ? 1u : 0u;
    }
    return above == WINDING_PULSES || below == WINDING_PULSES;
}

static cause_t listen(uint16_t reading, uint32_t number)
{
    uint32_t burst_start;
    if (!board_test_winding_started(&burst_start) || number - burst_start > UINT32_MAX / 2u) {
        return CAUSE_NONE;
    }
    const uint32_t frame = (number - burst_start) / ARCFORGE_CHANNELS;
    const uint32_t slot = frame < WATCH_FRAMES ? frame * WINDING_SLOTS_PER_S / ARCFORGE_SAMPLE_RATE_HZ : SLOTS;
    if (slot < SLOTS) {
        slot_sums[slot] += reading;
        slot_frames[slot]++;
    } else if (burst_was_seen()) {
        state = PROVEN;
    } else {
        return fail_attempt();
    }
    return CAUSE_NONE;
}

cause_t sensor_test_take(const uint16_t *readings, size_t frames, uint32_t first)
{
    cause_t cause = CAUSE_NONE;
    for (size_t i = 0; state != PROVEN && i < frames * ARCFORGE_CHANNELS; i += ARCFORGE_CHANNELS) {
        cause = state == WATCHING ? watch(readings[i]) : listen(readings[i], first + (uint32_t)i);
    }
    return cause;
}

void sensor_test_start(proof_t proof)
{
    if (CONFIG_HAS_TEST_WINDING || proof == PROOF_DEMANDED) {
        load_will_do = proof == PROOF_ROUTINE || !CONFIG_HAS_TEST_WINDING;
        attempts = 0;
        begin_watching();
    }
}

bool sensor_test_is_running(void)
{
    return state != PROVEN;
}
