/* The end of a Linux guest's kernel log, from its ring buffer. */
#pragma once

#include "guest/linux/reader.h"

/* Lines as dmesg prints them, not made printable. NULL before Linux 5.10. */
GString *kernel_log_read(struct linux_reader *reader, size_t records);
