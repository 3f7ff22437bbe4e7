/* Makes running out of memory end the program with a message and status 1, where GLib would trap. */
#pragma once

void out_of_memory_catch(void);
