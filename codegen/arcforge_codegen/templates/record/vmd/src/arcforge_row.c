#include "arcforge_record.h"

void arcforge_describe(const int16_t *const *phases, int32_t count, arcforge_front_end_scratch_t *scratch,
                       int16_t *row)
{
    const int16_t *const samples = phases[0] + FRAMES - ARCFORGE_VMD_LENGTH;
    int32_t sum = 0; /* at most 2^25 in size */
    (void)count;
    for (int32_t n = 0; n < ARCFORGE_VMD_LENGTH; n++) {
        sum += samples[n];
    }
    for (int32_t n = 0; n < ARCFORGE_VMD_LENGTH; n++) {
        scratch->block[n] = samples[n] - sum / ARCFORGE_VMD_LENGTH;
    }
    arcforge_vmd_features(scratch, row);
}
