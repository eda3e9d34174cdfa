/* A built program's way to devices other than the CPU: through libloopcast, which its first launch loads, or under MPI its start. */

/* Its one entry. It gives the devices that the environment names, or else null and why. */
#define LIBRARY_ENTRY "loopcast_program_devices_v1"
typedef const lc_devices *(*lc_library_entry)(const char **error);

static _Atomic(const lc_devices *) library_devices;
/* Why the program must end. */
static char library_error[1024];
static int is_fork_child;
/* If set, a copy of the library that the process has already. */
static _Atomic(const char *) library_path;
static pthread_key_t flags_key;

static uintptr_t thread_flags(void) { return (uintptr_t)pthread_getspecific(flags_key); }
static void set_thread_flags(uintptr_t flags) { pthread_setspecific(flags_key, (void *)flags); }

/* Null if there is no usable library, and then `why` says so. */
static lc_library_entry find_library_entry(const char **why) {
  lc_open_module open_module = module_opener();
  *why = "this program cannot load libraries";
  if (!open_module) return NULL;
  const char *path = library_path ? library_path : variable("LOOPCAST_LIBRARY");
  void *library = open_module(path ? path : "libloopcast.so", RTLD_NOW | RTLD_LOCAL);
  void *entry = library ? dlsym(library, LIBRARY_ENTRY) : NULL;
  const char *error = entry || !dlerror ? NULL : dlerror();
  *why = error ? error : "the dynamic loader gave no reason";
  return (lc_library_entry)entry;
}

static void do_without_library(const char *why) {
  int strict = variable_is("LOOPCAST_STRICT", "1");
  const char *devices = variable("LOOPCAST_ON");
  if (!devices || !strcmp(devices, "auto")) return;
  char note[sizeof library_error];
  snprintf(note, sizeof note,
           "LOOPCAST_ON is `%.80s`, but libloopcast is not at hand (%.600s); install it, or give its path in "
           "LOOPCAST_LIBRARY%s",
           devices, why, strict ? "" : "; running on the CPU");
  if (strict)
    strcpy(library_error, note);
  else
    fprintf(stderr, "loopcast: %s\n", note);
}

static void load_library(void) {
  int error = errno;
  uint64_t mode = float_mode();
  /* Drivers start threads, which must not take the program's signals. */
  sigset_t before = block_signals();
  const char *why;
  lc_library_entry entry = find_library_entry(&why);
  const lc_devices *devices = entry ? entry(&why) : NULL;
  if (devices)
    pin_module(); /* The library keeps pointers to this module's plans. */
  else if (entry)
    snprintf(library_error, sizeof library_error, "%s", why);
  else
    do_without_library(why);
  STORE(library_devices, devices, release);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  set_float_mode(mode);
  errno = error;
}

static void load_library_once(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  set_thread_flags(thread_flags() | LOADING);
  pthread_once(&once, load_library);
  set_thread_flags(thread_flags() & ~LOADING);
}

static int offer_to_library(lc_parcel *parcel, int number, const lc_site *site, uint64_t *values, double cycles) {
  /* Loading may call back into the program, if that has its own `malloc`. */
  if (is_fork_child || thread_flags() & (LOADING | CPU_ONLY)) return LC_FOR_CPU;
  load_library_once();
  const lc_devices *devices = LOAD(library_devices, acquire);
  return devices ? devices->offer(parcel, number, site, values, cycles) : *library_error ? LC_ERROR : LC_FOR_CPU;
}

static int tell_library_it_ran(uint64_t *values, int succeeded) {
  const lc_devices *devices = LOAD(library_devices, acquire);
  return devices ? devices->ran(values, succeeded) : succeeded ? LC_DONE_BY_CPU : LC_REQUIREMENT_FAILED;
}

/* Another module may have loaded the library, but all data is home whenever control passes between modules. */
static int acquire_from_library(const void *pointer, int64_t low, int64_t high, int purpose) {
  const lc_devices *devices = LOAD(library_devices, acquire);
  return !devices || devices->acquire(pointer, low, high, purpose);
}

static const char *error_of_library(void) {
  const lc_devices *devices = LOAD(library_devices, acquire);
  return devices ? devices->error() : library_error;
}

static int library_lets_keep(void) {
  const lc_devices *devices = LOAD(library_devices, acquire);
  return !devices || devices->may_keep();
}

static void tell_library_of_lack(void) {
  const lc_devices *devices = LOAD(library_devices, acquire);
  if (devices) devices->lacks_memory();
}

static void forget_library(void) {
  is_fork_child = 1;
  STORE(library_devices, NULL, relaxed);
}

/* Has launches offered from now on, before any has run. Returns 0 if they cannot be. */
static int offer_launches(void) {
  static const lc_devices devices = {
      offer_to_library, tell_library_it_ran, acquire_from_library, error_of_library, NULL, library_lets_keep, tell_library_of_lack,
  };
  if (loopcast_hooks_v1.devices) return 1;
  /* In a setuid program the environment is a stranger's, and it would pick the code to load and a file to write. */
  if (getauxval(AT_SECURE) || pthread_key_create(&flags_key, NULL)) return 0;
  pthread_atfork(NULL, NULL, forget_library);
  loopcast_hooks_v1.devices = &devices;
  return 1;
}

static int is_cpu(const char *devices) { return !devices || !strcmp(devices, "cpu") || !strcmp(devices, "cpu:0"); }

/* Sets the table's devices if the environment names any, and says whether even the smallest launch must be offered. */
static int prepare_library(void) {
  const char *name = "LOOPCAST_ON";
  if (is_cpu(variable(name)) || !offer_launches()) return 0;
  /* Ranks must find each other before the program prints anything. */
  if (strstr(variable(name), "mpi")) {
    load_library_once();
    /* Programs that this one starts inherit the launcher's variables, but are not ranks. */
    setenv("LOOPCAST_MPI", "0", 1);
  }
  if (*library_error) fprintf(stderr, "loopcast: %s\n", library_error), exit(1);
  return !variable_is(name, "auto");
}
