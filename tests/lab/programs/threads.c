/*
 * Known work in two threads, built as distributions build programs: optimised, position-independent, and
 * without frame pointers. It reaches the same functions by direct calls, by pointers, through the C library
 * and by a tail call, at several depths, so its stack is full of stale frames.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

enum {
	COUNT = 512
};

static _Thread_local volatile unsigned long sink;

NOINLINE static void churn(void)
{
	for (int i = 0; i < 20000; i++)
		sink += i;
}

NOINLINE static void near_caller(void)
{
	churn();
	KEEP_FRAME();
}

/* A page in the middle of its frame is never touched. */
NOINLINE static void far_caller(void)
{
	volatile char room[11000];

	room[0] = 1;
	near_caller();
	churn();
	sink += room[0];
}

NOINLINE static void tail_caller(void)
{
	sink++;
	churn();
}

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

NOINLINE static void sort_numbers(void)
{
	int numbers[COUNT];

	for (int i = 0; i < COUNT; i++)
		numbers[i] = i * 7919 % COUNT;
	qsort(numbers, 4, sizeof(*numbers), compare);
	sink += numbers[1];
}

NOINLINE static void copy_bytes(void)
{
	static _Thread_local char from[1 << 14], to[1 << 14];
	static volatile size_t size = sizeof(from);

	for (int i = 0; i < 8; i++) {
		memcpy(to, from, size);
		KEEP_FRAME();
	}
	sink += to[1];
}

NOINLINE static void by_pointer(void)
{
	for (int i = 0; i < 10000; i++)
		sink ^= i;
}

NOINLINE static void round_of_work(void)
{
	static void (*volatile pointer)(void) = by_pointer;

	near_caller();
	far_caller();
	tail_caller();
	for (int i = 0; i < 20; i++)
		sort_numbers();
	copy_bytes();
	pointer();
	KEEP_FRAME();
}

static void *thread_main(void *unused)
{
	for (;;)
		round_of_work();
	return NULL;
}

int main(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, thread_main, NULL))
		return 1;
	for (;;)
		round_of_work();
}
