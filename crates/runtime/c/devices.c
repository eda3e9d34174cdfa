/* How long data stays on devices. These are called only while the table has `devices`. */

static __thread int is_held;

static void hold(void) { is_held = 1; }

static void settle(void) {
  is_held = 0;
  if (!loopcast_hooks_v1.devices->acquire(NULL, 0, 0, LC_WRITE | LC_NO_SPAN)) give_up(NULL);
}

static void leave(void) {
  if (!is_held) settle();
}
