#include "queries.h"

#include "board.h"
#include "events.h"
#include "latch.h"
#include "packing.h"
#include "protection.h"
#include "recorder.h"
#include "self_test.h"

static reply_t status(const reader_t *request, writer_t *reply)
{
    const protection_log_t *const log = protection_log();
    wire_write(reply, latch_cause(), 1);
    wire_write(reply, latch_causes_seen(), 2);
    wire_write(reply, log->windows, 4);
    wire_write(reply, log->samples, 4);
    wire_write(reply, recorder_samples(), 4);
    wire_write(reply, self_tests_passed(), 4);
    wire_write(reply, log->worst_delay_frames, 4);
    return wire_read_all(request) ? REPLY_DONE : REPLY_MALFORMED;
}

static reply_t verdicts(reader_t *request, writer_t *reply)
{
    const protection_log_t *const log = protection_log();
    uint32_t window = wire_read(request, 4);
    if (!wire_read_all(request)) {
        return REPLY_MALFORMED;
    }
    if (log->windows - window > VERDICTS_KEPT) {
        window = log->windows - VERDICTS_KEPT;
    }
    wire_write(reply, window, 4);
    for (; window != log->windows && reply->capacity - reply->size >= ARCFORGE_CLASSES + 2u; window++) {
        const kept_verdict_t *const kept = &log->verdicts[window % VERDICTS_KEPT];
        for (size_t i = 0; i < ARCFORGE_CLASSES; i++) {
            wire_write(reply, (uint8_t)kept->scores[i], 1);
        }
        wire_write(reply, kept->label, 1);
        wire_write(reply, kept->cause, 1);
    }
    return REPLY_DONE;
}

static reply_t copy_live(uint32_t first, uint32_t count, int16_t *block)
{
    /* A request waits for samples that are soon to come. Any other wait would shut the next host out. */
    const uint32_t missing = first + count - board_samples_written();
    if (missing > 0u && missing <= PROTOCOL_BLOCK_SAMPLES + count) {
        const uint32_t no_samples = 1u << CAUSE_SAMPLING_STOPPED;
        return (latch_causes_seen() & no_samples) != 0u ? REPLY_GONE : REPLY_NOT_YET;
    }
    return protection_peek(first, count, block) ? REPLY_DONE : REPLY_GONE;
}

static reply_t copy_record(uint32_t first, uint32_t count, int16_t *block)
{
    if (latch_cause() == CAUSE_NONE || first > recorder_samples() || count > recorder_samples() - first) {
        return REPLY_GONE;
    }
    for (uint32_t i = 0; i < count; i++) {
        block[i] = recorder_sample(first + i);
    }
    return REPLY_DONE;
}

static reply_t samples(reader_t *request, writer_t *reply, reply_t (*copy)(uint32_t, uint32_t, int16_t *))
{
    const uint32_t first = wire_read(request, 4);
    const uint32_t count = wire_read(request, 2);
    if (!wire_read_all(request) || count == 0u || count > PROTOCOL_BLOCK_SAMPLES) {
        return REPLY_MALFORMED;
    }
    int16_t block[PROTOCOL_BLOCK_SAMPLES];
    const reply_t code = copy(first, count, block);
    if (code == REPLY_DONE) {
        pack_samples(block, count, reply);
    }
    return code;
}

reply_t answer_query(uint8_t type, reader_t *request, writer_t *reply)
{
    switch (type) {
    case REQUEST_STATUS:
        return status(request, reply);
    case REQUEST_VERDICTS:
        return verdicts(request, reply);
    case REQUEST_LIVE:
        return samples(request, reply, copy_live);
    case REQUEST_RECORD:
        return samples(request, reply, copy_record);
#if ARCFORGE_MONITORS
    case REQUEST_EVENTS:
        return events_answer(request, reply);
    case REQUEST_EVENT_RECORD:
        return samples(request, reply, events_copy_record);
#endif
    default:
        return REPLY_UNKNOWN;
    }
}
