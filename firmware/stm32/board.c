/* Pins, time and the cycle counter of a real STM32 board. config.h says which pins. */
#include "chip.h"
#include "registers.h"

/* The tick also wakes the main loop, so its period adds to the delay of a verdict. */
#define TICKS_PER_MS 4u
#define SLOT_TICKS (1000u * TICKS_PER_MS / WINDING_SLOTS_PER_S)
#define BURST_TICKS ((2u * WINDING_PULSES + 1u) * SLOT_TICKS)
/* What a Cortex-M4 spends on entering and leaving a handler, without wait states. A Cortex-M0+ is close. */
#define INTERRUPT_ENTRY_AND_EXIT_CYCLES 22u

static volatile uint32_t ticks, millis;
static volatile uint32_t trip_ticks_left;
static volatile uint32_t winding_ticks_left, burst_start;
static volatile uint32_t interrupt_cycles;
static uint32_t started_at;
static reset_reason_t reset_reason;

static uint32_t port_of(unsigned pin)
{
    static const uint32_t ports[] = {GPIOA_BASE, GPIOB_BASE, GPIOC_BASE};
    return ports[pin / 16u];
}

static void set_field(volatile uint32_t *reg, unsigned index, unsigned width, uint32_t value)
{
    *reg = (*reg & ~FIELD(~0u, index * width, width)) | FIELD(value, index * width, width);
}

void pin_configure(unsigned pin, pin_mode_t mode, pin_pull_t pull)
{
    const uint32_t port = port_of(pin);
    if (mode == PIN_USART) {
        set_field(pin % 16u < 8u ? &GPIO_AFRL(port) : &GPIO_AFRH(port), pin % 8u, 4, CONFIG_USART_FUNCTION);
    }
    set_field(&GPIO_PUPDR(port), pin % 16u, 2, pull);
    set_field(&GPIO_MODER(port), pin % 16u, 2, mode);
}

static void pin_write(unsigned pin, bool high)
{
    GPIO_BSRR(port_of(pin)) = BIT(pin % 16u + (high ? 0u : 16u));
}

static void start_pins(void)
{
    pin_write(CONFIG_TRIP_PIN, false);
    pin_configure(CONFIG_TRIP_PIN, PIN_OUTPUT, PULL_NONE);
    board_drive_led(false);
    pin_configure(CONFIG_LED_PIN, PIN_OUTPUT, PULL_NONE);
    pin_configure(CONFIG_BUTTON_PIN, PIN_INPUT, CONFIG_BUTTON_ACTIVE_HIGH ? PULL_DOWN : PULL_UP);
    pin_configure(CONFIG_TX_PIN, PIN_USART, PULL_NONE);
    pin_configure(CONFIG_RX_PIN, PIN_USART, PULL_UP);
    if (CONFIG_HAS_ALARM_PIN) {
        pin_configure(CONFIG_ALARM_PIN, PIN_OUTPUT, PULL_NONE);
    }
    if (CONFIG_HAS_TEST_WINDING) {
        pin_configure(CONFIG_TEST_WINDING_PIN, PIN_OUTPUT, PULL_NONE);
    }
}

void board_init(void)
{
    reset_reason = chip_reset_reason();
    chip_start_peripherals();
    start_pins();
    uart_start(CONFIG_USART_BASE, CONFIG_USART_IRQ, CONFIG_BAUD_DIVIDER);

    CORE_SYST_RVR = CONFIG_CLOCK_HZ / (1000u * TICKS_PER_MS) - 1u;
    CORE_SYST_CVR = 0;
    CORE_SYST_CSR = CORE_SYST_CSR_CLKSOURCE | CORE_SYST_CSR_TICKINT | CORE_SYST_CSR_ENABLE;
    /* Only now can the handler of a clock failure drive the pins. */
    if (CONFIG_HAS_OSCILLATOR && board_clock_works()) {
        RCC_CR |= RCC_CR_CSSON;
    }
}

static void leave_out_of_stopwatch(uint32_t entered_at)
{
    interrupt_cycles += chip_cycles() - entered_at + INTERRUPT_ENTRY_AND_EXIT_CYCLES;
}

/* The two handlers have the same priority, so neither interrupts the other. */
void usart_handler(void)
{
    const uint32_t entered_at = chip_cycles();
    uart_service();
    leave_out_of_stopwatch(entered_at);
}

void systick_handler(void)
{
    const uint32_t entered_at = chip_cycles();
    if (chip_supply_is_low()) {
        board_reset(); /* Start-up waits for the supply. */
    }
    ticks++;
    millis += ticks % TICKS_PER_MS == 0u ? 1u : 0u;
    sampler_track();
    if (trip_ticks_left > 0u && --trip_ticks_left == 0u) {
        pin_write(CONFIG_TRIP_PIN, false);
    }
    if (winding_ticks_left > 0u) {
        burst_start = winding_ticks_left == BURST_TICKS ? board_samples_written() : burst_start;
        winding_ticks_left--;
        pin_write(CONFIG_TEST_WINDING_PIN, winding_ticks_left / SLOT_TICKS % 2u == 1u);
    }
    leave_out_of_stopwatch(entered_at);
}

bool board_serial_read(uint8_t *byte)
{
    return uart_read(byte);
}

size_t board_serial_room(void)
{
    return uart_room();
}

void board_serial_write(const uint8_t *bytes, size_t count)
{
    uart_write(bytes, count);
}

/* The core never sleeps. Waking from WFI can run the wrong instructions once a probe has set DBG_SLEEP, as
 * probes do unasked: see the STM32F4's errata sheet ES0182, "Debugging Sleep/Stop mode with WFE/WFI entry". */
void board_idle(void)
{
    const uint32_t tick = ticks;
    while (tick == ticks && !uart_has_received()) {
    }
}

reset_reason_t board_reset_reason(void)
{
    return reset_reason;
}

uint32_t board_millis(void)
{
    return millis;
}

void board_drive_trip(bool high, uint32_t limit_ms)
{
    const uint32_t was_masked = interrupts_mask();
    trip_ticks_left = limit_ms * TICKS_PER_MS;
    pin_write(CONFIG_TRIP_PIN, high);
    interrupts_restore(was_masked);
}

void board_drive_led(bool lit)
{
    pin_write(CONFIG_LED_PIN, lit == CONFIG_LED_ACTIVE_HIGH);
}

void board_drive_alarm(bool raised)
{
    if (CONFIG_HAS_ALARM_PIN) {
        pin_write(CONFIG_ALARM_PIN, raised);
    }
}

bool board_button_pressed(void)
{
    const bool high = (GPIO_IDR(port_of(CONFIG_BUTTON_PIN)) & BIT(CONFIG_BUTTON_PIN % 16u)) != 0u;
    return high == CONFIG_BUTTON_ACTIVE_HIGH;
}

void board_excite_test_winding(void)
{
    winding_ticks_left = CONFIG_HAS_TEST_WINDING ? BURST_TICKS : 0u;
}

bool board_test_winding_started(uint32_t *sample)
{
    const bool started = winding_ticks_left < BURST_TICKS;
    *sample = burst_start;
    return started;
}

tick_unit_t board_tick_unit(void)
{
    return TICKS_CYCLES;
}

static uint32_t own_cycles(void)
{
    const uint32_t was_masked = interrupts_mask();
    const uint32_t cycles = chip_cycles() - interrupt_cycles;
    interrupts_restore(was_masked);
    return cycles;
}

void board_stopwatch_start(void)
{
    started_at = own_cycles();
}

uint32_t board_stopwatch_stop(void)
{
    return own_cycles() - started_at;
}
