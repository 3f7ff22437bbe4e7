/* What a look at a guest's kernel shows of its state. */
#pragma once

enum guest_health {
	HEALTH_WELL,
	HEALTH_OOPSED,
	HEALTH_HUNG_TASK,
	HEALTH_LOCKED_UP,
	HEALTH_STOPPED,
	HEALTH_PANICKED,
	HEALTH_STATES,
};
