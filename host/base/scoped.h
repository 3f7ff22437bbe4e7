/* Ties a resource to the scope that acquired it, so that any line may return. */
#pragma once

#include <glib.h>
#include <unistd.h>

#define SCOPED(release) __attribute__((cleanup(release)))

/* Hands a scoped pointer on: the scope then frees nothing. */
#define TAKE(pointer) g_steal_pointer(&(pointer))

/* Defines TYPE_release(), for SCOPED, from TYPE_destroy(). */
#define DEFINE_RELEASE(type)                                    \
	static inline void type##_release(struct type **object) \
	{                                                       \
		if (*object)                                    \
			type##_destroy(*object);                \
	}

/* Holds a GMutex until the scope ends. */
#define LOCK_SCOPE(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(mutex)

static inline void fd_release(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline int fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
