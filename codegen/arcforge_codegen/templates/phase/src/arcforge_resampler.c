/* From samples to points. A point is the mean, over its width, of the straight lines between the samples. That
 * serves rates both above and below the points', and leaves no ripple on a large, smooth current. */
#include "arcforge_phase.h"

#define ONE_SAMPLE_Q16 65536
#define POINT_BITS 15
#define MEAN_CYCLES 8
/* The lattice at most doubles a value in each stage, so its products stay below 2^29. */
#define PREDICTED_BITS 14
/* It finds a tone within three half-cycles. */
#define ADAPTATION_Q12 12

arcforge_width_t arcforge_width_of(int32_t advance_q16)
{
    /* A width lies between a fifth of a sample and 70 samples, so the reciprocal is below 2^26. */
    const int32_t samples_q16 = (int32_t)((((uint64_t)WINDOW_FRAMES << 32) + (uint32_t)advance_q16 / 2U) / (uint32_t)advance_q16);
    const arcforge_width_t width = {samples_q16, (int32_t)(((uint64_t)1 << 39) / (uint32_t)samples_q16)};
    return width;
}

static int32_t point_of(int32_t area_q8, int32_t reciprocal)
{
    return FIXED_SATURATE_EVENLY(fixed_high_product(area_q8, reciprocal), POINT_BITS);
}

/* The area under a line from one sample to the next, beyond `left_q16` of the way. */
static int32_t area_after(int32_t last, int32_t step, int32_t left_q16)
{
    const int32_t half_square_q16 = (int32_t)(((uint32_t)left_q16 * ((uint32_t)left_q16 >> 1)) >> 16);
    return 256 * last + 128 * step - ((last * left_q16) >> 8) - ((step * half_square_q16) >> 8);
}

/* It adapts by signs alone, so that a dimmer's edge teaches it no more than any other point. */
static int32_t unpredicted(arcforge_predictor_t *predictor, int32_t value)
{
    int32_t forward = FIXED_SATURATE(value, PREDICTED_BITS);
    int32_t backward = forward;
    const int32_t half_q12 = fixed_held(2048);
    FIXED_UNROLL(4)
    for (int32_t stage = 0; stage < ARCFORGE_PREDICTOR_ORDER; stage++) {
        const int32_t reflection_q12 = predictor->reflections_q12[stage];
        const int32_t delayed = predictor->backward_errors[stage];
        predictor->backward_errors[stage] = backward;
        backward = delayed - ((reflection_q12 * forward + half_q12) >> 12);
        forward -= (reflection_q12 * delayed + half_q12) >> 12;
        if (delayed != 0) {
            const int32_t moved_q12 = (forward ^ delayed) < 0 ? reflection_q12 - ADAPTATION_Q12 : reflection_q12 + ADAPTATION_Q12;
            predictor->reflections_q12[stage] = FIXED_SATURATE(moved_q12, 13);
        }
    }
    return FIXED_SATURATE(forward, 16);
}

FIXED_APART static void store_point(arcforge_front_end_t *self, int32_t area_q8, int32_t roughness_area_q8)
{
    /* The mean over cycles is a plain one until it has its span, and leaks from then on. */
    static const int16_t shares_q8[MEAN_CYCLES] = {256, 128, 85, 64, 51, 43, 37, 32};
    const int32_t point = point_of(area_q8, self->reciprocal);
    const int32_t phase = self->phase;
    const int32_t place = phase & (POINTS - 1);
    const int32_t cycles = self->cycles;
    const int32_t deviation_q4 = 16 * point - self->mean_cycle_q4[phase];
    self->mean_cycle_q4[phase] += (deviation_q4 * shares_q8[cycles] + 128) >> 8;
    self->roughness[place] =
        (uint16_t)FIXED_SATURATE_UNSIGNED(2 * fixed_high_product(roughness_area_q8, self->reciprocal), 16);
    self->reciprocal = self->width.reciprocal;
    self->phase = (phase + 1) & (CYCLE - 1);
    if (self->phase == 0 && cycles < MEAN_CYCLES - 1) {
        self->cycles++;
    }
#if ARCFORGE_HAS_VMD
    self->cycle_change[place] = (int16_t)(cycles > 0 ? point - self->cycle[phase] : 0);
#endif
    self->cycle[phase] = (int16_t)point;
    if (cycles > 0) {
        const int32_t deviation = (deviation_q4 + 8) >> 4;
        const int32_t deviation_step = deviation - self->last_deviation;
        self->last_deviation = deviation;
        self->deviation[place] = (int16_t)deviation;
        self->innovation[place] = (int16_t)unpredicted(&self->predictor, deviation_step);
    }
}

/* Samples are counts, which this puts on a scale where the ADC's range is plus and minus 2^15. */
#define WIDENING (1 << (16 - ADC_BITS))

/* The samples up to the one before which the point ends, or as many as there are. */
static size_t run_of(int32_t left_q16, size_t frames)
{
    const size_t run = (size_t)(left_q16 + ONE_SAMPLE_Q16 - 1) >> 16;
    return run < frames ? run : frames;
}

#if ARCFORGE_OTHER_CHANNELS
/* Its points end where the current's are about to, so this goes first. */
static void resample_other(arcforge_front_end_t *self, size_t number, const int16_t *samples, size_t frames)
{
    arcforge_other_channel_t *const channel = &self->others[number];
    int32_t left_q16 = self->left_q16;
    int32_t reciprocal = self->reciprocal;
    int32_t phase = self->phase;
    int32_t last = channel->last_sample;
    while (frames > 0) {
        const size_t run = run_of(left_q16, frames);
        int32_t twice_area = last;
        int32_t before;
        const int16_t *const end = samples + run * FRAME_CHANNELS;
        do {
            before = last;
            last = FIXED_SATURATE(samples[1 + number], ADC_BITS);
            twice_area += 2 * last;
            samples += FRAME_CHANNELS;
        } while (samples != end);
        frames -= run;
        channel->area_q8 += 128 * WIDENING * (twice_area - last);
        left_q16 -= (int32_t)(run - 1U) * ONE_SAMPLE_Q16;
        for (; left_q16 <= ONE_SAMPLE_Q16; left_q16 += self->width.samples_q16) {
            const int32_t rest_q8 = area_after(WIDENING * before, WIDENING * (last - before), left_q16);
            const int32_t point = point_of(channel->area_q8 - rest_q8, reciprocal);
#if ARCFORGE_HAS_VOLTAGE
            if (number == 0) {
                self->voltage_change[phase & (POINTS - 1)] = (int16_t)(point - channel->cycle[phase]);
            }
#endif
            channel->cycle[phase] = (int16_t)point;
            phase = (phase + 1) & (CYCLE - 1);
            reciprocal = self->width.reciprocal;
            channel->area_q8 = rest_q8;
        }
        left_q16 -= ONE_SAMPLE_Q16;
    }
    channel->last_sample = last;
}
#endif

/* Adds the samples up to `end` to the areas, and returns half of the last one's roughness. An area is of at most
 * 72 samples below 2^16, so it stays below 2^31. */
static int32_t add_samples(arcforge_front_end_t *self, const int16_t *samples, const int16_t *end)
{
    int32_t last = self->last_sample;
    int32_t in_line = last + self->last_step;
    int32_t sum = 0;
    int32_t roughness = 0;
    int32_t size;
    do {
        const int32_t sample = FIXED_SATURATE(*samples, ADC_BITS);
        /* Widening by a bit or more leaves the halving until later. */
        size = fixed_signed_by(sample - in_line, sample - in_line) >> (WIDENING == 1);
        roughness += size;
        in_line = fixed_held(2 * sample - last);
        last = sample;
        sum += last;
        samples += FRAME_CHANNELS;
    } while (samples != end);
    self->area_q8 += 128 * WIDENING * (2 * sum + self->last_sample - last);
    self->roughness_area_q8 += 256 * ((WIDENING + 1) / 2) * roughness;
    self->last_sample = last;
    self->last_step = in_line - last;
    return (WIDENING + 1) / 2 * size;
}

size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    const size_t room = (size_t)(WINDOW_FRAMES - self->filled_frames);
    const size_t taken = frames < room ? frames : room;
    const bool is_first = taken > 0 && self->age == 0 && self->filled_frames == 0;
    if (is_first) {
        self->last_sample = FIXED_SATURATE(samples[0], ADC_BITS);
    }
#if ARCFORGE_OTHER_CHANNELS
    for (size_t number = 0; number < ARCFORGE_OTHER_CHANNELS; number++) {
        if (is_first) {
            self->others[number].last_sample = FIXED_SATURATE(samples[1 + number], ADC_BITS);
        }
        resample_other(self, number, samples, taken);
    }
#endif
    self->filled_frames += (int32_t)taken;
    int32_t left_q16 = self->left_q16;
    for (size_t rest = taken; rest > 0;) {
        const size_t run = run_of(left_q16, rest);
        const int32_t half_roughness = add_samples(self, samples, samples + run * FRAME_CHANNELS);
        samples += run * FRAME_CHANNELS;
        rest -= run;
        left_q16 -= (int32_t)(run - 1U) * ONE_SAMPLE_Q16;
        for (; left_q16 <= ONE_SAMPLE_Q16; left_q16 += self->width.samples_q16) {
            /* A point ends between the last two samples. What lies after that starts the next. */
            const int32_t step = WIDENING * self->last_step;
            const int32_t rest_q8 = area_after(WIDENING * self->last_sample - step, step, left_q16);
            const int32_t roughness_rest_q8 = 256 * half_roughness - ((half_roughness * (left_q16 >> 2)) >> 6);
            const int32_t area_q8 = self->area_q8 - rest_q8;
            const int32_t roughness_area_q8 = self->roughness_area_q8 - roughness_rest_q8;
            self->area_q8 = rest_q8;
            self->roughness_area_q8 = roughness_rest_q8;
            store_point(self, area_q8, roughness_area_q8);
        }
        left_q16 -= ONE_SAMPLE_Q16;
    }
    self->left_q16 = left_q16;
    return taken;
}
