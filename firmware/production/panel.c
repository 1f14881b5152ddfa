#include "panel.h"

#include "board.h"
#include "events.h"
#include "latch.h"
#include "self_test.h"

#define DEBOUNCE_MS 30u
#define REARM_MS 3000u
#define HEARTBEAT_PERIOD_MS 2000u
#define HEARTBEAT_MS 50u
#define BLINK_MS 250u
#define PAUSE_BLINKS 3u

/* A heartbeat while protecting, steady after an arc, a test or a monitor's alarm, and a fault's number in blinks. */
static bool led_is_lit(cause_t cause, uint32_t now_ms)
{
    if (cause == CAUSE_NONE) {
#if ARCFORGE_MONITORS
        if (events_alarm_is_raised()) {
            return true;
        }
#endif
        return now_ms % HEARTBEAT_PERIOD_MS < HEARTBEAT_MS;
    }
    if (cause == CAUSE_ARC || cause == CAUSE_TEST_BUTTON) {
        return true;
    }
    const uint32_t half_blink = now_ms / BLINK_MS % (2u * (cause + PAUSE_BLINKS));
    return half_blink % 2u == 0u && half_blink < 2u * cause;
}

static void poll_button(uint32_t now_ms)
{
    /* It starts as SPENT: a button that is stuck, or still held from a re-arm, does nothing. */
    static enum { SPENT, RELEASED, REARMING } button;
    static uint32_t released_ms;

    if (!board_button_pressed()) {
        button = RELEASED;
        released_ms = now_ms;
#if ARCFORGE_MONITORS
    } else if (button == RELEASED && now_ms - released_ms >= DEBOUNCE_MS && events_alarm_is_raised()) {
        button = SPENT;
        events_acknowledge();
#endif
    } else if (button == RELEASED && now_ms - released_ms >= DEBOUNCE_MS) {
        button = latch_cause() == CAUSE_NONE ? SPENT : REARMING;
        if (button == SPENT) {
            self_test_button();
        } else {
            latch_open_again();
        }
    } else if (button == REARMING && now_ms - released_ms >= REARM_MS) {
        latch_rearm();
        board_reset();
    }
}

void panel_poll(void)
{
    const uint32_t now_ms = board_millis();
    board_drive_led(led_is_lit(latch_cause(), now_ms));
    poll_button(now_ms);
}
