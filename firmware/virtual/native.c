/* The board of the `host` target: a POSIX process whose serial port is its standard input and output. */
#define _POSIX_C_SOURCE 200809L

#include "board.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint8_t received[4096];
static size_t received_count;
static size_t received_next;

void board_init(void) {}

void board_reset(void)
{
    exit(EXIT_FAILURE);
}

/* Waits for input, and ends the process when the host has gone. */
void board_idle(void)
{
    const ssize_t count = read(STDIN_FILENO, received, sizeof received);
    if (count <= 0) {
        exit(EXIT_SUCCESS);
    }
    received_count = (size_t)count;
    received_next = 0;
}

bool board_serial_read(uint8_t *byte)
{
    if (received_next == received_count) {
        return false;
    }
    *byte = received[received_next++];
    return true;
}

size_t board_serial_room(void)
{
    return SIZE_MAX;
}

void board_serial_write(const uint8_t *bytes, size_t count)
{
    if (fwrite(bytes, 1, count, stdout) != count || fflush(stdout) != 0) {
        exit(EXIT_SUCCESS);
    }
}

uint32_t board_stack_used_bytes(void)
{
    return 0;
}

tick_unit_t board_tick_unit(void)
{
    return TICKS_NONE;
}

void board_stopwatch_start(void) {}

uint32_t board_stopwatch_stop(void)
{
    return 0;
}
