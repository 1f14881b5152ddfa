/* Reads counts from standard input in odd-sized blocks, and writes each window's scores. */
#include <stdio.h>

#include "arcforge.h"

#define BLOCK_FRAMES 37

int main(void)
{
    static arcforge_t detector;
    static int16_t block[BLOCK_FRAMES * ARCFORGE_CHANNELS];
    arcforge_init(&detector);
    for (size_t frames; (frames = fread(block, sizeof block / BLOCK_FRAMES, BLOCK_FRAMES, stdin)) > 0;) {
        for (size_t done = 0; done < frames;) {
            done += arcforge_push(&detector, block + done * ARCFORGE_CHANNELS, frames - done);
            if (arcforge_window_ready(&detector)) {
                arcforge_extract(&detector);
                fwrite(arcforge_classify(&detector)->scores, 1, ARCFORGE_CLASSES, stdout);
            }
        }
    }
    return 0;
}
