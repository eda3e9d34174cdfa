/* What a rewritten source uses, since it cannot include hooks.h. The front end's `holds` places the calls. */

#define FOR_REWRITTEN_CODE __attribute__((weak, visibility("hidden")))

FOR_REWRITTEN_CODE const double *const loopcast_least_cycles_v1 = &loopcast_hooks_v1.least_cycles;

/* The functions are called only while this points at something other than null. */
FOR_REWRITTEN_CODE const void *const *const loopcast_devices_v1 = (const void *const *)&loopcast_hooks_v1.devices;

FOR_REWRITTEN_CODE void loopcast_hold_v1(void) { hold(); }
FOR_REWRITTEN_CODE int loopcast_is_held_v1(void) { return is_held(); }

FOR_REWRITTEN_CODE void loopcast_settle_v1(void) {
  if (is_held()) settle();
}

FOR_REWRITTEN_CODE void loopcast_acquire_v1(const void *variable, long long bytes, int writes) {
  if (is_held() && !loopcast_hooks_v1.devices->acquire(variable, 0, bytes, writes ? LC_WRITE : LC_READ)) give_up(NULL);
}
