/*
 * Bugs to plant in a copy of a KVM selftest. A selftest loads its guest from its own file, so one is chosen
 * by changing the two letters after "PLANTED:" there: the bug's initial, and its place.
 */
#pragma once

static volatile char planted_choice[] = "PLANTED:--";
static volatile long planted_zero, planted_nowhere = 0x7deadb000;

static __attribute__((noinline, unused)) void planted_recursion(void) /* NOLINT(misc-no-recursion) */
{
	volatile char room[200];

	room[0] = 1;
	if (!planted_zero)
		planted_recursion();
	planted_zero = room[0];
}

#define PLANT(bug, place) if (planted_choice[8] == (bug) && planted_choice[9] == '0' + (place))
#define PLANT_ASSERTION(place) PLANT('A', place) GUEST_ASSERT_EQ(planted_zero + 7, 42)
#define PLANT_POINTER(place) PLANT('P', place) * (volatile int *)planted_nowhere = 1
#define PLANT_CALL(place) PLANT('C', place)((void (*)(void))planted_nowhere)()
#define PLANT_OVERFLOW(place) PLANT('O', place) planted_recursion()
/* Bochs gives its host no interrupts while a guest has them off. */
#ifdef __x86_64__
#define PLANTED_PAUSE "sti; nop"
#else
#define PLANTED_PAUSE "nop"
#endif
#define PLANT_LOOP(place)                                     \
	PLANT('L', place) do __asm__ volatile(PLANTED_PAUSE); \
	while (!planted_zero)
