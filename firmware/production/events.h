/* A feeder monitor's log of events, the last one's record, its counts and its alarm. A reset clears them all. */
#ifndef EVENTS_H
#define EVENTS_H

#include "arcforge.h"
#include "protocol.h"
#include "wire.h"

#if ARCFORGE_MONITORS
/* Call with each verdict, before the next arcforge_push(). `windows` counts that verdict's too. */
void events_note(const arcforge_t *detector, const arcforge_verdict_t *verdict, uint32_t windows);

bool events_alarm_is_raised(void);
/* Ends the alarm. The counts stay. */
void events_acknowledge(void);

reply_t events_answer(reader_t *request, writer_t *reply);
/* Of the last event's record, with the channels interleaved. */
reply_t events_copy_record(uint32_t first, uint32_t count, int16_t *block);
#endif

#endif
