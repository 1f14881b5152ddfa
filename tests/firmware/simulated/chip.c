#include "chip.h"

#include <assert.h>
#include <math.h>

#include "channels.h"
#include "crc32.h"

#define WINDING_COUNTS 41u
#define MECHANISM_US 20000u
#define SLOT_US (1000000u / WINDING_SLOTS_PER_S)

world_t *world;
const uint16_t *input_readings;
size_t input_count;

static uint64_t booted_us, fed_us, watchdog_us, trip_rose_us, trip_ends_us;
static uint64_t burst_starts_us = UINT64_MAX;
static uint32_t burst_start;
static volatile uint16_t *ring;
static uint64_t next_frame;
/* Both counts wrap 0.6 s after reset. A real board takes a day, and seven weeks. */
static uint32_t written = 0u - 30000u;
static const uint32_t first_millis = 0u - 600u;
static uint8_t image[20000];
static uint32_t image_crc;

static uint64_t frames_until_now(void)
{
    return world->now_us * ARCFORGE_SAMPLE_RATE_HZ / 1000000u;
}

static void set_pin(bool *pin, const char *name, bool level)
{
    if (*pin != level) {
        *pin = level;
        chip_report(name, level);
    }
}

/* Near enough to Gaussian, with a deviation of 1. */
static double noise(void)
{
    static uint32_t state = 1;
    double sum = -6.0;
    for (int i = 0; i < 12; i++) {
        state = state * 1664525u + 1013904223u;
        sum += state / 4294967296.0;
    }
    return sum;
}

static int32_t winding_counts(void)
{
    const uint64_t slot = (world->now_us - TICK_US - burst_starts_us) / SLOT_US;
    const bool pulse = world->now_us > burst_starts_us && slot < 2u * WINDING_PULSES && slot % 2u == 1u;
    return !pulse ? 0 : (int32_t)(world->winding_counts != 0u ? world->winding_counts : WINDING_COUNTS);
}

static uint16_t reading_of(unsigned channel)
{
    int32_t reading = input_readings[(next_frame * ARCFORGE_CHANNELS + channel) % input_count];
    if (channel > 0u) {
        return (uint16_t)reading;
    }
    if (world->sensor_open) {
        const double hum = sin(314.159 * (double)next_frame / ARCFORGE_SAMPLE_RATE_HZ);
        reading = (int32_t)lround(channel_zero(0) + world->open_noise * noise() + world->open_hum * hum);
    } else {
        reading = world->breaker_open ? (int32_t)lround(channel_zero(0) + 2.0 * noise()) : reading;
        reading += winding_counts();
    }
    return (uint16_t)(reading < 0 ? 0 : reading > 4095 ? 4095 : reading);
}

static void sample(void)
{
    for (; next_frame < frames_until_now(); next_frame++) {
        for (unsigned channel = 0; channel < ARCFORGE_CHANNELS && !world->sampling_stopped; channel++) {
            ring[written++ % CONFIG_BUFFER_SAMPLES] = reading_of(channel);
        }
    }
}

void chip_tick(bool interrupts_enabled)
{
    world->now_us += TICK_US;
    if (ring != NULL) {
        sample();
    }
    burst_start = world->now_us == burst_starts_us ? written : burst_start;
    if (world->has_breaker && world->trip_high && world->now_us - trip_rose_us >= MECHANISM_US) {
        set_pin(&world->breaker_open, "breaker_open", true);
    }
    if (interrupts_enabled && trip_ends_us != 0u && world->now_us >= trip_ends_us) {
        board_drive_trip(false, 0);
    }
    if (watchdog_us != 0u && world->now_us - fed_us >= watchdog_us) {
        chip_watchdog_expired();
    }
}

void board_init(void)
{
    booted_us = world->now_us;
    board_drive_trip(false, 0);
    board_drive_led(false);
    for (size_t i = 0; i < sizeof image; i++) {
        image[i] = (uint8_t)(i * 7u);
    }
    image_crc = crc32_update(0, image, sizeof image);
}

uint32_t board_millis(void)
{
    return first_millis + (uint32_t)((world->now_us - booted_us) / 1000u);
}

void board_drive_trip(bool high, uint32_t limit_ms)
{
    trip_ends_us = limit_ms == 0u ? 0u : world->now_us + 1000u * limit_ms;
    trip_rose_us = world->trip_high ? trip_rose_us : world->now_us;
    set_pin(&world->trip_high, "trip", high);
}

void board_drive_led(bool lit)
{
    set_pin(&world->led_lit, "led", lit);
}

void board_drive_alarm(bool raised)
{
    chip_report("alarm", raised);
}

void board_watchdog_start(uint32_t timeout_ms)
{
    watchdog_us = 1000u * (uint64_t)timeout_ms;
    board_watchdog_feed();
}

void board_watchdog_feed(void)
{
    fed_us = world->now_us;
}

void board_sampling_start(volatile uint16_t *destination)
{
    ring = destination;
    next_frame = frames_until_now();
}

void board_excite_test_winding(void)
{
    burst_starts_us = world->now_us + TICK_US;
    chip_report("winding", 1);
}

bool board_test_winding_started(uint32_t *sample_number)
{
    *sample_number = burst_start;
    return world->now_us >= burst_starts_us;
}

uint32_t board_flash_word(void)
{
    return ~world->flash_cleared_bits;
}

void board_flash_word_program(uint32_t value)
{
    assert(world->flash_cleared_bits == 0u);
    world->flash_cleared_bits = ~value;
    chip_report("flash", 1);
}

void board_flash_word_erase(void)
{
    world->flash_cleared_bits = 0;
    chip_report("flash", 0);
}

void *board_retained_ram(size_t *bytes)
{
    *bytes = sizeof world->retained;
    return world->retained;
}

const uint8_t *board_image(size_t *bytes)
{
    image[sizeof image - 1u] = (uint8_t)((sizeof image - 1u) * 7u ^ (world->image_damaged ? 1u : 0u));
    *bytes = sizeof image;
    return image;
}

/* It is called once a window, so this is where a window takes its time. */
bool board_stack_has_room(void)
{
    for (uint32_t us = 0; us < world->window_cost_us && world->now_us < world->run_until_us; us += TICK_US) {
        chip_tick(true);
    }
    return !world->stack_broken;
}

bool board_ram_works(size_t offset, size_t bytes)
{
    return !world->ram_broken || offset + bytes < board_ram_bytes();
}

size_t board_ram_bytes(void) { return 100000; }
uint32_t board_image_crc(void) { return image_crc; }
uint32_t board_samples_written(void) { return written; }
bool board_sampling_failed(void) { return world->adc_overrun; }
bool board_button_pressed(void) { return world->button_pressed; }
bool board_clock_works(void) { return !world->clock_broken; }
reset_reason_t board_reset_reason(void) { return world->reset_reason; }
uint32_t board_stack_used_bytes(void) { return 0; }
tick_unit_t board_tick_unit(void) { return TICKS_NONE; }
void board_stopwatch_start(void) {}
uint32_t board_stopwatch_stop(void) { return 0; }
