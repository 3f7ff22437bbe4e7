/*
 * usage: plugins ROUNDS LIBRARY...
 * Loads, runs and unloads each library in turn, so that they share addresses. Built with -DNAME=..., it is
 * one.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

#ifdef NAME
void run(void);

static volatile long sink;

__attribute__((noinline)) static void NAME(void)
{
	for (int i = 0; i < 2000000; i++)
		sink = sink * 3 + 1;
}

void run(void)
{
	NAME();
}
#else
int main(int argc, char **argv)
{
	for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 0; round > 0; round--) {
		for (char **path = argv + 2; *path; path++) {
			void *library = dlopen(*path, RTLD_NOW);
			if (!library)
				errx(1, "%s", dlerror());
			((void (*)(void))dlsym(library, "run"))();
			dlclose(library);
		}
	}
	return 0;
}
#endif
