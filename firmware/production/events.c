#include "events.h"

#if ARCFORGE_MONITORS

#include <string.h>

#include "arcforge_event.h"
#include "board.h"
#include "config.h"

#define EVENTS_KEPT 16u
/* No phase, and then the three. */
#define PHASES 4u
#define ALARM_PERMANENT 1u
#define ALARM_INCIPIENT 2u
#define ALARM_SPAN_WINDOWS ((uint32_t)(UINT64_C(3600) * CONFIG_ALARM_HOURS * ARCFORGE_SAMPLE_RATE_HZ / ARCFORGE_WINDOW_FRAMES))

static struct {
    uint32_t windows;
    arcforge_event_t event;
} kept[EVENTS_KEPT];
static uint32_t events;
static uint32_t incipient[PHASES];
/* When each phase's latest incipient faults were judged. */
static uint32_t incipient_windows[PHASES][CONFIG_ALARM_EVENTS];
static uint8_t alarms;
static int16_t record[ARCFORGE_CHANNELS][ARCFORGE_RECORD_POINTS];

static void set_alarms(uint32_t raised)
{
    alarms = (uint8_t)raised;
    board_drive_alarm(alarms != 0u);
}

static void count_incipient(uint8_t phase, uint32_t windows)
{
    incipient_windows[phase][incipient[phase]++ % CONFIG_ALARM_EVENTS] = windows;
    const uint32_t oldest = incipient_windows[phase][incipient[phase] % CONFIG_ALARM_EVENTS];
    if (incipient[phase] >= CONFIG_ALARM_EVENTS && windows - oldest <= ALARM_SPAN_WINDOWS) {
        set_alarms(alarms | ALARM_INCIPIENT);
    }
}

void events_note(const arcforge_t *detector, const arcforge_verdict_t *verdict, uint32_t windows)
{
    arcforge_event_t event;
    if (!arcforge_event(verdict, &event)) {
        return;
    }
    kept[events % EVENTS_KEPT].windows = windows;
    kept[events++ % EVENTS_KEPT].event = event;
    for (size_t channel = 0; channel < ARCFORGE_CHANNELS; channel++) {
        memcpy(record[channel], arcforge_event_points(detector, channel), sizeof record[channel]);
    }
    /* A doubtful permanent fault is worth a look, but a doubtful incipient one would spoil the count. */
    if (event.severity == ARCFORGE_PERMANENT) {
        set_alarms(alarms | ALARM_PERMANENT);
    } else if (event.severity == ARCFORGE_INCIPIENT && !event.unfamiliar) {
        count_incipient(event.phase, windows);
    }
}

bool events_alarm_is_raised(void)
{
    return alarms != 0u;
}

void events_acknowledge(void)
{
    set_alarms(0);
}

reply_t events_answer(reader_t *request, writer_t *reply)
{
    uint32_t number = wire_read(request, 4);
    if (!wire_read_all(request)) {
        return REPLY_MALFORMED;
    }
    const uint32_t oldest = events > EVENTS_KEPT ? events - EVENTS_KEPT : 0u;
    number = number < oldest ? oldest : number;
    wire_write(reply, alarms, 1);
    wire_write(reply, events, 4);
    for (size_t phase = 0; phase < PHASES; phase++) {
        wire_write(reply, incipient[phase], 4);
    }
    for (; number < events; number++) {
        const arcforge_event_t *const event = &kept[number % EVENTS_KEPT].event;
        wire_write(reply, kept[number % EVENTS_KEPT].windows, 4);
        wire_write(reply, event->age_points, 2);
        wire_write(reply, event->label, 1);
        wire_write(reply, event->confidence_percent, 1);
        wire_write(reply, event->unfamiliar, 1);
        wire_write(reply, event->phase, 1);
    }
    return REPLY_DONE;
}

reply_t events_copy_record(uint32_t first, uint32_t count, int16_t *block)
{
    const uint32_t held = events > 0u ? ARCFORGE_CHANNELS * ARCFORGE_RECORD_POINTS : 0u;
    if (first > held || count > held - first) {
        return REPLY_GONE;
    }
    for (uint32_t i = 0; i < count; i++) {
        block[i] = record[(first + i) % ARCFORGE_CHANNELS][(first + i) / ARCFORGE_CHANNELS];
    }
    return REPLY_DONE;
}

#endif
