/* Runs the network on each input from stdin, or with an argument prints the model's array. */
#include <stdio.h>
#include <string.h>

#include "arcforge_model.h"
#include "arcforge_network.h"

int main(int argc, char **argv)
{
    static int8_t input[ARCFORGE_NETWORK_INPUTS], original[ARCFORGE_NETWORK_INPUTS];
    static int8_t output[ARCFORGE_NETWORK_OUTPUTS];
    static arcforge_network_scratch_t scratch;

    (void)argv;
    if (argc > 1) {
        fwrite(arcforge_model, 1, arcforge_model_length, stdout);
        return (uintptr_t)arcforge_model % 16 != 0;
    }
    for (int rubbish = 0x55; fread(input, sizeof input, 1, stdin) == 1; rubbish ^= 0xFF) {
        memcpy(original, input, sizeof input);
        memset(&scratch, rubbish, sizeof scratch);
        arcforge_network_run(input, output, &scratch);
        if (memcmp(original, input, sizeof input) != 0) {
            fputs("the input was changed\n", stderr);
            return 1;
        }
        fwrite(output, sizeof output, 1, stdout);
    }
    return 0;
}
