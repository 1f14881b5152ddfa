/* From reset to main(), the fault handlers, and the stack. */
#include "app.h"
#include "board.h"
#include "chip.h"

#define STACK_PAINT 0xC5C5C5C5u
#define STACK_GUARD_WORDS 64u
#define FIRST_IRQ 16u
#define VECTORS (FIRST_IRQ + 97u) /* the STM32F446's, which has the most */

int main(void);
void reset_handler(void);
void fatal(cause_t cause);

void reset_handler(void)
{
    chip_start_clock(); /* First, so that the rest takes a tenth of the time. */
    for (uint32_t i = 0; i < bytes_between(data_start, data_end) / 4u; i++) {
        data_start[i] = data_load[i];
    }
    for (uint32_t i = 0; i < bytes_between(bss_start, bss_end) / 4u; i++) {
        bss_start[i] = 0;
    }
    /* Volatile, or this becomes a call to memset, whose own frame it would paint. */
    volatile uint32_t *const stack = ram_start;
    for (uint32_t i = 0; i < bytes_between(ram_start, stack_top) / 4u - 16u; i++) {
        stack[i] = STACK_PAINT;
    }
    (void)main();
}

__attribute__((used)) void fatal(cause_t cause)
{
    app_fatal(cause);
    for (;;) {
    }
}

/* The stack may be what failed, and these never return, so they start it afresh. */
#define ENTER_FATAL(cause) \
    __asm__ volatile("cpsid i\n\tldr r0, =stack_top\n\tmov sp, r0\n\tmovs r0, %0\n\tb fatal" : : "i"(cause))

__attribute__((naked)) static void clock_failure_handler(void)
{
    ENTER_FATAL(CAUSE_CLOCK);
}

__attribute__((naked)) static void fault_handler(void)
{
    ENTER_FATAL(CAUSE_CPU_FAULT);
}

/* The linker script puts the initial stack pointer, vector 0, before this. An empty vector faults. */
__attribute__((section(".vectors"), used)) static void (*const vectors[VECTORS - 1u])(void) = {
    reset_handler,
    clock_failure_handler, /* NMI: only the clock security system raises it */
    fault_handler,         /* HardFault */
    fault_handler,         /* MemManage */
    fault_handler,         /* BusFault */
    fault_handler,         /* UsageFault */
    [15u - 1u] = systick_handler,
    [FIRST_IRQ + USART1_IRQ - 1u] = usart_handler,
    [FIRST_IRQ + USART2_IRQ - 1u] = usart_handler,
};

void board_reset(void)
{
    __asm__ volatile("dsb" : : : "memory");
    CORE_AIRCR = CORE_AIRCR_VECTKEY(0x05FAu) | CORE_AIRCR_SYSRESETREQ;
    for (;;) {
    }
}

static uint32_t unused_stack_words(uint32_t limit)
{
    const volatile uint32_t *const stack = ram_start;
    uint32_t words = 0;
    while (words < limit && stack[words] == STACK_PAINT) {
        words++;
    }
    return words;
}

uint32_t board_stack_used_bytes(void)
{
    const uint32_t size = bytes_between(ram_start, stack_top);
    return size - 4u * unused_stack_words(size / 4u);
}

bool board_stack_has_room(void)
{
    return unused_stack_words(STACK_GUARD_WORDS) == STACK_GUARD_WORDS;
}
