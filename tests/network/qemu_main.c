/* Times one inference on QEMU's STM32F405, where TIM2 counts instructions, and prints the count. */
#include "arcforge_network.h"

#define TIM2_CR1 (*(volatile uint32_t *)0x40000000u)
#define TIM2_CNT (*(volatile uint32_t *)0x40000024u)

static void semihost(uint32_t operation, uintptr_t argument)
{
    __asm__ volatile("mov r0, %0; mov r1, %1; bkpt 0xAB" ::"r"(operation), "r"(argument) : "r0", "r1", "memory");
}

void reset(void)
{
    static const int8_t input[ARCFORGE_NETWORK_INPUTS];
    int8_t output[ARCFORGE_NETWORK_OUTPUTS];
    arcforge_network_scratch_t scratch;
    char digits[10] = {0};

    TIM2_CR1 = 1;
    const uint32_t start = TIM2_CNT;
    arcforge_network_run(input, output, &scratch);
    uint32_t count = TIM2_CNT - start;
    for (int place = 8; place >= 0; --place, count /= 10) {
        digits[place] = (char)('0' + count % 10);
    }
    semihost(0x04, (uintptr_t)digits); /* SYS_WRITE0 */
    semihost(0x18, 0x20026);           /* SYS_EXIT, with success */
}

__attribute__((section(".vectors"))) const uintptr_t vectors[] = {0x20010000, (uintptr_t)reset};
