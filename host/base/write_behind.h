/* A stream to a regular file, whose bytes another thread writes and sends on their way to the disk. */
#pragma once

#include <stdio.h>

/* Takes @fd over, like fdopen(). A write's error shows at fclose() at the latest. The stream has no fileno().
 */
FILE *write_behind_open(int fd);
