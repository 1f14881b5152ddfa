#include "app.h"
#include "board.h"

int main(void)
{
    board_init();
    app_start();
    for (;;) {
        if (!app_poll()) {
            board_idle();
        }
    }
}
