/* An X server of the test's own, with the real weft-gui on it. Input comes from xdotool; what the window does
 * is read from its debug log, so a test waits for events and never for a time. Any GTK warning ends the
 * window. */
#pragma once

#include "gui/fixture.h"

void start_display(void);

/* `arguments` are split as by a shell. */
GSubprocess *start_window(const char *arguments);

/* Quits by the keyboard, and checks that all went well. */
void quit_window(void);

/* Reads the log up to a line with those words, and returns what follows them, until the next call. */
const char *expect(const char *words);

/* Runs xdotool. */
void input(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Types it, and presses Return. */
void enter(const char *text);

/* Answers the file dialog of that title. */
void choose_file(const char *title, const char *name);

/* Waits for a window whose title matches, and gives it the keyboard, as a window manager would. */
void focus(const char *title);

/* Starts a program that does not outlive the test. */
GSubprocess *start_program(const char *line, GSubprocessFlags flags);
