/* The one symbol that generated code sees. The linker keeps one of the copies that a module's objects bring. */

__attribute__((weak, visibility("hidden"))) lc_hooks loopcast_hooks_v1 = {
    LEAST_CYCLES, launch, scratch, release, fail, allocation_start, allocation_end, apart, NULL, give_up, hold, settle, leave,
    take_kept, leave_kept, threads_of_pool,
};

/* Early, for the sake of loops in the program's own constructors. */
__attribute__((constructor(101))) static void set_up(void) {
  if (loopcast_hooks_v1.launch != launch) return;
  read_settings();
  if (!is_hosted()) choose_vectors();
  if (settings.log) loopcast_hooks_v1.least_cycles = LC_REPORTING;
  if (surroundings_watch_launches() || settings.shuffle) loopcast_hooks_v1.least_cycles = LC_FORCING;
}
