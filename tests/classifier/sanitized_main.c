/* Reads counts from standard input in odd-sized blocks, and writes each record's features. */
#include <stdio.h>

#include "arcforge_front_end.h"

#define BLOCK_FRAMES 37

int main(void)
{
    static arcforge_front_end_t state;
    static arcforge_front_end_scratch_t scratch;
    static int16_t features[ARCFORGE_RECORD_SETS * ARCFORGE_ROW_FEATURES];
    static int16_t block[BLOCK_FRAMES * ARCFORGE_RECORD_CHANNELS];
    arcforge_front_end_init(&state);
    for (size_t frames; (frames = fread(block, sizeof block / BLOCK_FRAMES, BLOCK_FRAMES, stdin)) > 0;) {
        for (size_t done = 0; done < frames;) {
            done += arcforge_front_end_push(&state, block + done * ARCFORGE_RECORD_CHANNELS, frames - done);
            if (arcforge_front_end_ready(&state)) {
                arcforge_front_end_extract(&state, &scratch, features);
                fwrite(features, sizeof features, 1, stdout);
            }
        }
    }
    return 0;
}
