/* What a feeder monitor's verdict says of an event. After each arcforge_classify() or arcforge_decide():
 *
 *     arcforge_event_t event;
 *     if (arcforge_event(verdict, &event) && event.severity == ARCFORGE_PERMANENT) { raise_the_alarm(); }
 *
 * A verdict's label is the normal class unless an event's record ended in that window. An event that goes on
 * past its record is judged again, and is reported again only if its label changes. */
#ifndef ARCFORGE_EVENT_H
#define ARCFORGE_EVENT_H

#include "arcforge.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    ARCFORGE_NORMAL,
    ARCFORGE_HARMLESS,
    ARCFORGE_INCIPIENT,
    ARCFORGE_PERMANENT,
    ARCFORGE_OTHER /* a label whose meaning the project does not give */
} arcforge_severity_t;

typedef struct {
    uint16_t age_points; /* from its start to the window's end, at ARCFORGE_POINTS_A_SECOND */
    uint8_t label;       /* an index into ARCFORGE_CLASS_NAMES */
    uint8_t severity;    /* that label's arcforge_severity_t */
    uint8_t confidence_percent;
    uint8_t phase;   /* the faulted one, from 1; 0 unless there are three currents or three voltages */
    bool unfamiliar; /* it is like nothing in training, and `label` is only the nearest */
} arcforge_event_t;

/* Fills in `event` and returns true if the verdict reports one. */
bool arcforge_event(const arcforge_verdict_t *verdict, arcforge_event_t *event);

/* A channel's ARCFORGE_RECORD_POINTS of that event, which starts ARCFORGE_LEAD_POINTS in. They are valid until
 * the next arcforge_push(), and arcforge_front_end.h gives their scale. */
const int16_t *arcforge_event_points(const arcforge_t *self, size_t channel);

/* Private: the monitor's part of arcforge_decide(). */
uint8_t arcforge_judge_event(arcforge_t *self);

#ifdef __cplusplus
}
#endif

#endif
