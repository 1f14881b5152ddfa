#include "latch.h"

#include "crc32.h"
#include "retained.h"
#include "trip_output.h"

/* A reset may cut a pulse short, so it is given again; but a board that keeps resetting must not cook
 * the solenoid. */
#define PULSE_ATTEMPTS 3u

static uint32_t opened_at_ms;

/* Starting from the image's CRC means that other firmware does not inherit the latch. */
static uint32_t checksum(const latch_t *latch)
{
    return crc32_update(board_image_crc(), latch, offsetof(latch_t, check));
}

static bool is_intact(const latch_t *latch)
{
    return latch->check == checksum(latch);
}

static void store(latch_t latch)
{
    latch.check = checksum(&latch);
    retained()->latch = latch;
}

static void open_contacts(latch_t latch)
{
    if (CONFIG_TRIP_PULSE_MS == 0u) {
        trip_output_open();
    } else if (latch.pulses_left > 0u) {
        trip_output_open();
        latch.pulses_left--;
    }
    opened_at_ms = board_millis();
    store(latch);
}

void latch_clear(void)
{
    store((latch_t){.cause = CAUSE_NONE});
}

void latch_trip(cause_t cause)
{
    latch_t latch = retained()->latch;
    if (is_intact(&latch) && latch.cause != CAUSE_NONE) {
        latch.causes_seen |= 1u << cause;
        store(latch);
    } else {
        open_contacts((latch_t){.cause = cause, .causes_seen = 1u << cause, .pulses_left = PULSE_ATTEMPTS});
    }
}

void latch_start(void)
{
    if (board_reset_reason() == RESET_POWER_ON || !is_intact(&retained()->latch)) {
        latch_clear();
    }
    if (latch_cause() != CAUSE_NONE) {
        open_contacts(retained()->latch);
    }
    if (board_reset_reason() == RESET_WATCHDOG) {
        latch_trip(CAUSE_WATCHDOG);
    }
    if (!board_clock_works()) {
        latch_trip(CAUSE_CLOCK);
    }
    if (latch_cause() == CAUSE_NONE) {
        trip_output_close();
    }
}

void latch_poll(void)
{
    latch_t latch = retained()->latch;
    if (!is_intact(&latch)) {
        latch_trip(CAUSE_RAM);
    } else if (latch.pulses_left > 0u && board_millis() - opened_at_ms > CONFIG_TRIP_PULSE_MS) {
        latch.pulses_left = 0;
        store(latch);
    }
}

cause_t latch_cause(void)
{
    return (cause_t)retained()->latch.cause;
}

uint32_t latch_causes_seen(void)
{
    return retained()->latch.causes_seen;
}
