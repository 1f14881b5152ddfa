/* The LED and the test button. */
#ifndef PANEL_H
#define PANEL_H

void panel_poll(void);

#endif
