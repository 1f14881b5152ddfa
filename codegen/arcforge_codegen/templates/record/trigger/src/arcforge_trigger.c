/* Fires when the change from a cycle before leaps above its own background, so noise raises the threshold. */
#include "arcforge_record.h"

#define LAG (PERIOD_Q8 / 256 + 1)
/* The memories of the means, in frames: about a twentieth of a cycle, and two cycles. */
#define RECENT_FRAMES (LAG / 20 + 1)
#define BACKGROUND_FRAMES (2 * LAG)
/* On a clean signal a change must still be a sixteenth of the mean current, and two counts. */
#define LEVEL_SHARE 16
#define FLOOR_Q8 (2 * 256)

void arcforge_trigger_init(arcforge_trigger_t *self)
{
    const arcforge_trigger_t fresh = {.first_frame = FRAMES, .armed_frame = FRAMES + LAG + LAG / 4};
    *self = fresh;
}

/* Every size is below 2^24. */
static bool leaps(arcforge_trigger_t *self, const int16_t *samples, int32_t n)
{
    const int32_t now_q8 = 256 * samples[n];
    const int32_t change_q8 = fixed_abs(now_q8 - interpolate_q8(samples, 256 * n - PERIOD_Q8));
    self->averaged += self->averaged < BACKGROUND_FRAMES ? 1 : 0;
    self->recent_q8 += (change_q8 - self->recent_q8) / RECENT_FRAMES;
    self->background_q8 += (change_q8 - self->background_q8) / self->averaged;
    self->level_q8 += (fixed_abs(now_q8) - self->level_q8) / self->averaged;
    return self->recent_q8 > 9 * self->background_q8 / 4 + self->level_q8 / LEVEL_SHARE + FLOOR_Q8;
}

int32_t arcforge_trigger_scan(arcforge_trigger_t *self, const int16_t *samples)
{
    /* Records start a window or more apart, so at most one ends in each. */
    int32_t ending = self->waiting_frame > 0 ? self->waiting_frame : NO_RECORD;
    self->waiting_frame = 0;
    for (int32_t n = fixed_clamp(self->first_frame + LAG, FRAMES, 2 * FRAMES); n < 2 * FRAMES; n++) {
        if (leaps(self, samples, n) && n >= self->armed_frame) {
            const int32_t start = fixed_clamp(n - ARCFORGE_FRAMES_BEFORE_TRIGGER, self->first_frame, n);
            self->armed_frame = start + ARCFORGE_FRAMES_BEFORE_TRIGGER + FRAMES;
            if (start <= FRAMES) {
                ending = start;
            } else {
                self->waiting_frame = start - FRAMES;
            }
        }
    }
    self->first_frame = 0;
    self->armed_frame = fixed_clamp(self->armed_frame - FRAMES, 0, INT32_MAX);
    return ending;
}
