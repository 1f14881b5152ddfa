/* Runs a fuzz target without libFuzzer, on inputs from standard input: a 32-bit length, then the bytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(void)
{
    unsigned runs = 0;
    for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1u; runs++) {
        uint8_t *const data = malloc(size);
        if (data == NULL || fread(data, 1, size, stdin) != size) {
            abort();
        }
        (void)LLVMFuzzerTestOneInput(data, size);
        free(data);
    }
    printf("%u\n", runs);
    return 0;
}
