/* Everything that the application needs from the hardware. Call these from the main loop only, except
 * those that drive a pin or use the flash word, which also work in a fault handler. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Both images ---- */

/* Starts the serial port and the millisecond count. The trip pin is low. */
void board_init(void);
void board_reset(void) __attribute__((noreturn));
/* May wait for the next interrupt. */
void board_idle(void);
uint32_t board_millis(void);

/* With a limit other than 0, the pin goes low after that time even if the main loop hangs. */
void board_drive_trip(bool high, uint32_t limit_ms);
void board_drive_led(bool lit);
/* A feeder monitor's alarm pin, if the project names one. */
void board_drive_alarm(bool raised);

/* None of these waits. Write no more than there is room for. */
bool board_serial_read(uint8_t *byte);
size_t board_serial_room(void);
void board_serial_write(const uint8_t *bytes, size_t count);

/* The deepest that the stack has been since reset, or 0 if the board cannot tell. */
uint32_t board_stack_used_bytes(void);

typedef enum { TICKS_NONE, TICKS_INSTRUCTIONS, TICKS_CYCLES } tick_unit_t;
tick_unit_t board_tick_unit(void);
void board_stopwatch_start(void);
/* Ticks since the start, less those spent in interrupts. */
uint32_t board_stopwatch_stop(void);

/* ---- The production image alone ---- */

typedef enum { RESET_POWER_ON, RESET_WATCHDOG, RESET_OTHER } reset_reason_t;
reset_reason_t board_reset_reason(void);
/* False if the board had to fall back on its internal oscillator. */
bool board_clock_works(void);

void board_watchdog_start(uint32_t timeout_ms);
void board_watchdog_feed(void);

/* Fills `ring`, of CONFIG_BUFFER_SAMPLES 12-bit readings, round and round, channel after channel. */
void board_sampling_start(volatile uint16_t *ring);
/* The number of the next reading, modulo 2^32. Reading n lands in ring[n % CONFIG_BUFFER_SAMPLES]. */
uint32_t board_samples_written(void);
/* True once the converter or its DMA has lost a reading. */
bool board_sampling_failed(void);

bool board_button_pressed(void);

/* A burst is slots of equal length: a gap, and then each pulse with a gap after it. */
#define WINDING_PULSES 4u
#define WINDING_SLOTS_PER_S 2000u
void board_excite_test_winding(void);
/* True once that burst has begun. `sample` is then the number of its first reading. */
bool board_test_winding_started(uint32_t *sample);

/* One word that outlasts a power cut. Program it only when it is erased. */
#define FLASH_WORD_ERASED 0xFFFFFFFFu
uint32_t board_flash_word(void);
void board_flash_word_program(uint32_t value);
/* May stall the core for seconds, and slows the watchdog to match. Reset the board next. */
void board_flash_word_erase(void);

/* RAM that start-up leaves alone, so that it outlasts a reset. Word-aligned. */
void *board_retained_ram(size_t *bytes);
/* Code, constants and weights, and the CRC-32 that the build stored after them. */
const uint8_t *board_image(size_t *bytes);
uint32_t board_image_crc(void);
size_t board_ram_bytes(void);
/* Tests a word-aligned span, leaving its content as it was. Skips the ring while DMA writes to it. */
bool board_ram_works(size_t offset, size_t bytes);
/* False once the stack has come close to its end. */
bool board_stack_has_room(void);

#endif
