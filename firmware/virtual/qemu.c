/* QEMU's netduinoplus2: an STM32F405 that needs no clock or pin set-up, and has none. */
#include "board.h"
#include "chip.h"

#define STOPWATCH TIM2_BASE

static uint32_t started_at;

void chip_start_clock(void) {}

void board_init(void)
{
    /* With -icount shift=0 an instruction takes 1 ns, and QEMU clocks its timers at 1 GHz. */
    TIM_PSC(STOPWATCH) = 0;
    TIM_ARR(STOPWATCH) = UINT32_MAX;
    TIM_CR1(STOPWATCH) = TIM_CR1_CEN;
    uart_start(USART1_BASE, USART1_IRQ, CONFIG_BAUD_DIVIDER);
}

void usart_handler(void)
{
    uart_service();
}

void systick_handler(void) {}

tick_unit_t board_tick_unit(void)
{
    return TICKS_INSTRUCTIONS;
}

/* QEMU holds input back until the last byte has been read, so masking interrupts loses nothing. */
void board_stopwatch_start(void)
{
    (void)interrupts_mask();
    started_at = TIM_CNT(STOPWATCH);
}

uint32_t board_stopwatch_stop(void)
{
    const uint32_t ticks = TIM_CNT(STOPWATCH) - started_at;
    interrupts_restore(0);
    return ticks;
}
