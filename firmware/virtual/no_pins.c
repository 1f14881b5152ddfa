/* QEMU's STM32F405 has no GPIO and a process has no pins, so neither has anything to time. */
#include "board.h"

uint32_t board_millis(void)
{
    return 0;
}

void board_drive_trip(bool high, uint32_t limit_ms)
{
    (void)high;
    (void)limit_ms;
}

void board_drive_led(bool lit)
{
    (void)lit;
}
