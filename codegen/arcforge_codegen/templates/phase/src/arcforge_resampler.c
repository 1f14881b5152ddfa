/* From samples to points. A point is the mean, over its width, of the straight lines between the samples. That
 * serves rates both above and below the points', and leaves no ripple on a large, smooth current. */
#include "arcforge_phase.h"

#define ONE_SAMPLE_Q16 65536
#define LARGEST_POINT 16383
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

static int32_t mean_of(int32_t area_q8, int32_t reciprocal)
{
    return (int32_t)(((int64_t)area_q8 * reciprocal + INT64_C(0x80000000)) >> 32);
}

static int32_t point_of(int32_t area_q8, int32_t reciprocal)
{
    return fixed_clamp(mean_of(area_q8, reciprocal), -LARGEST_POINT, LARGEST_POINT);
}

/* The area under a line from one sample to the next, up to `left_q16` of the way. */
static int32_t area_up_to(int32_t last, int32_t step, int32_t left_q16)
{
    const int32_t half_square_q16 = (int32_t)(((uint32_t)left_q16 * ((uint32_t)left_q16 >> 1)) >> 16);
    return ((last * left_q16) >> 8) + ((step * half_square_q16) >> 8);
}

/* It adapts by signs alone, so that a dimmer's edge teaches it no more than any other point. */
static int32_t unpredicted(arcforge_predictor_t *predictor, int32_t value)
{
    int32_t forward = FIXED_SATURATE(value, PREDICTED_BITS);
    int32_t backward = forward;
    FIXED_UNROLL(4)
    for (int32_t stage = 0; stage < ARCFORGE_PREDICTOR_ORDER; stage++) {
        const int32_t reflection_q12 = predictor->reflections_q12[stage];
        const int32_t delayed = predictor->backward_errors[stage];
        predictor->backward_errors[stage] = backward;
        backward = delayed - ((reflection_q12 * forward + 2048) >> 12);
        forward -= (reflection_q12 * delayed + 2048) >> 12;
        if (delayed != 0) {
            const int32_t moved_q12 = reflection_q12 + ((forward ^ delayed) < 0 ? -ADAPTATION_Q12 : ADAPTATION_Q12);
            predictor->reflections_q12[stage] = FIXED_SATURATE(moved_q12, 13);
        }
    }
    return FIXED_SATURATE(forward, 16);
}

static void store_point(arcforge_front_end_t *self, int32_t area_q8, int32_t roughness_area_q8)
{
    /* The mean over cycles is a plain one until it has its span, and leaks from then on. */
    static const int16_t shares_q8[MEAN_CYCLES] = {256, 128, 85, 64, 51, 43, 37, 32};
    const int32_t point = point_of(area_q8, self->reciprocal);
    const int32_t phase = self->phase;
    const int32_t place = phase & (POINTS - 1);
    const int32_t deviation_q4 = 16 * point - self->mean_cycle_q4[phase];
    if (self->cycles > 0) {
        const int32_t deviation = (deviation_q4 + 8) >> 4;
        const int32_t deviation_step = deviation - self->deviation[(place + POINTS - 1) & (POINTS - 1)];
        self->deviation[place] = (int16_t)deviation;
        self->innovation[place] = (int16_t)unpredicted(&self->predictor, deviation_step);
#if ARCFORGE_HAS_VMD
        self->cycle_change[place] = (int16_t)(point - self->cycle[phase]);
#endif
    }
    self->cycle[phase] = (int16_t)point;
    self->mean_cycle_q4[phase] += (deviation_q4 * shares_q8[self->cycles] + 128) >> 8;
    self->roughness[place] = (uint16_t)fixed_clamp(2 * mean_of(roughness_area_q8, self->reciprocal), 0, UINT16_MAX);
    self->phase = (phase + 1) & (CYCLE - 1);
    if (self->phase == 0 && self->cycles < MEAN_CYCLES - 1) {
        self->cycles++;
    }
    self->reciprocal = self->width.reciprocal;
}

/* On a scale where the ADC's range is plus and minus 2^15. */
static int32_t widened(int16_t sample)
{
    return FIXED_SATURATE(sample, ADC_BITS) * (1 << (16 - ADC_BITS));
}

#if ARCFORGE_OTHER_CHANNELS
/* Its points end where the current's are about to, so this goes first. */
static void resample_other(arcforge_front_end_t *self, size_t number, const int16_t *samples, size_t frames)
{
    arcforge_other_channel_t *const channel = &self->others[number];
    int32_t left_q16 = self->left_q16;
    int32_t reciprocal = self->reciprocal;
    int32_t phase = self->phase;
    int32_t area_q8 = channel->area_q8;
    int32_t last = channel->last_sample;
    for (size_t n = 0; n < frames; n++) {
        const int32_t step = widened(samples[n * FRAME_CHANNELS + 1 + number]) - last;
        for (; left_q16 <= ONE_SAMPLE_Q16; left_q16 += self->width.samples_q16) {
            const int32_t part_q8 = area_up_to(last, step, left_q16);
            const int32_t point = point_of(area_q8 + part_q8, reciprocal);
#if ARCFORGE_HAS_VOLTAGE
            if (number == 0) {
                self->voltage_change[phase & (POINTS - 1)] = (int16_t)(point - channel->cycle[phase]);
            }
#endif
            channel->cycle[phase] = (int16_t)point;
            phase = (phase + 1) & (CYCLE - 1);
            reciprocal = self->width.reciprocal;
            area_q8 = -part_q8;
        }
        left_q16 -= ONE_SAMPLE_Q16;
        area_q8 += 256 * last + 128 * step;
        last += step;
    }
    channel->area_q8 = area_q8;
    channel->last_sample = last;
}
#endif

size_t arcforge_front_end_push(arcforge_front_end_t *self, const int16_t *samples, size_t frames)
{
    const size_t room = (size_t)(WINDOW_FRAMES - self->filled_frames);
    const size_t taken = frames < room ? frames : room;
    const bool is_first = taken > 0 && self->age == 0 && self->filled_frames == 0;
    if (is_first) {
        self->last_sample = widened(samples[0]);
    }
#if ARCFORGE_OTHER_CHANNELS
    for (size_t number = 0; number < ARCFORGE_OTHER_CHANNELS; number++) {
        if (is_first) {
            self->others[number].last_sample = widened(samples[1 + number]);
        }
        resample_other(self, number, samples, taken);
    }
#endif
    /* Areas are of at most 72 samples below 2^16, so they stay below 2^31. */
    int32_t area_q8 = self->area_q8;
    int32_t roughness_area_q8 = self->roughness_area_q8;
    int32_t left_q16 = self->left_q16;
    int32_t last = self->last_sample;
    int32_t last_step = self->last_step;
    for (size_t n = 0; n < taken; n++) {
        const int32_t step = widened(samples[n * FRAME_CHANNELS]) - last;
        const int32_t half_roughness = fixed_abs(step - last_step) >> 1;
        for (; left_q16 <= ONE_SAMPLE_Q16; left_q16 += self->width.samples_q16) {
            /* A point ends between these two samples. The next one starts in debt by the part before that. */
            const int32_t part_q8 = area_up_to(last, step, left_q16);
            const int32_t roughness_part_q8 = (half_roughness * (left_q16 >> 2)) >> 6;
            store_point(self, area_q8 + part_q8, roughness_area_q8 + roughness_part_q8);
            area_q8 = -part_q8;
            roughness_area_q8 = -roughness_part_q8;
        }
        left_q16 -= ONE_SAMPLE_Q16;
        area_q8 += 256 * last + 128 * step;
        roughness_area_q8 += 256 * half_roughness;
        last += step;
        last_step = step;
    }
    self->area_q8 = area_q8;
    self->roughness_area_q8 = roughness_area_q8;
    self->left_q16 = left_q16;
    self->last_sample = last;
    self->last_step = last_step;
    self->filled_frames += (int32_t)taken;
    return taken;
}
