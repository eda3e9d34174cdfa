/* How long data stays on devices. These are called only while the table has `devices`. */

static int is_held(void) { return thread_flags() & HELD; }
static void hold(void) { set_thread_flags(thread_flags() | HELD); }

static void settle(void) {
  set_thread_flags(thread_flags() & ~HELD);
  if (!loopcast_hooks_v1.devices->acquire(NULL, 0, 0, LC_WRITE | LC_NO_SPAN)) give_up(NULL);
}

static void leave(void) {
  if (!is_held()) settle();
}
