/* usage: subject MILLISECONDS     A program to be profiled:
 * it splits its CPU time 3:1 between two functions. */
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

enum {
	ROUND = 200000
};

static volatile long sink;

NOINLINE static void three_parts(void)
{
	for (int i = 0; i < 3 * ROUND; i++)
		sink = sink * 3 + 1;
}

NOINLINE static void one_part(void)
{
	for (int i = 0; i < ROUND; i++)
		sink = sink * 3 + 1;
}

NOINLINE static void work(void)
{
	three_parts();
	one_part();
}

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds)
		work();
	return 0;
}
