/* The surroundings of a built program: no loopcast in the process, and nothing known of its allocations. */

/* A program without these cannot close a library. */
#pragma weak dladdr
#pragma weak dlsym
#pragma weak dlerror

static void pin_module(void) {
  Dl_info module;
  if (!dladdr || !dlsym || !dladdr(&pool, &module) || !module.dli_fname) return;
  /* Naming `dlopen` would make every static link warn. It fails for the main program, which stays anyway. */
  void *(*open_module)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
  if (!(open_module && open_module(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) && dlerror) dlerror();
}

static atomic_int absent_device;

static int surroundings_watch_launches(void) {
  const char *name = "LOOPCAST_ON";
  int absent = variable(name) && !variable_is(name, "cpu") && !variable_is(name, "cpu:0") && !variable_is(name, "auto");
  STORE(absent_device, absent, relaxed);
  return absent;
}

static int is_hosted(void) { return 0; }

static void launch_begins(const lc_site *site) {
  (void)site;
  if (!LOAD(absent_device, relaxed) || !atomic_exchange(&absent_device, 0)) return;
  int strict = variable_is("LOOPCAST_STRICT", "1");
  const char *devices = variable("LOOPCAST_ON");
  fprintf(stderr, "loopcast: LOOPCAST_ON is `%s`, but this program can use only the CPU; %s\n", devices ? devices : "",
          strict ? "set LOOPCAST_ON=cpu, or unset LOOPCAST_STRICT" : "running there");
  if (strict) exit(1);
}

static void launch_ended(const lc_site *site, uint64_t iterations, int threads) {
  (void)site, (void)iterations, (void)threads;
}

static void fail(const lc_site *site, const char *const *pieces, const int64_t *values, int count) {
  print_place(site);
  for (int k = 0; k < count; k++) fprintf(stderr, "%s%lld", pieces[k], (long long)values[k]);
  fprintf(stderr, "%s\n", pieces[count]);
  abort();
}

static void give_up(const lc_site *site) {
  print_place(site);
  fprintf(stderr, "%s\n", loopcast_hooks_v1.devices->error());
  exit(1);
}

static char *allocation_start(const void *pointer) { return (void)pointer, NULL; }
static char *allocation_end(const void *pointer) { return (void)pointer, LAST_USER_ADDRESS; }
