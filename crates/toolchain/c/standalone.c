/* The surroundings of a built program: no host to return to, and nothing known of its allocations. */

/* A program without these can neither open nor close a library. */
#pragma weak dladdr
#pragma weak dlsym
#pragma weak dlerror

typedef void *(*lc_open_module)(const char *, int);

/* `dlopen`, or null in a static program. Naming it would make every static link warn. */
static lc_open_module module_opener(void) { return dlsym ? (lc_open_module)dlsym(RTLD_DEFAULT, "dlopen") : NULL; }

static void pin_module(void) {
  Dl_info module;
  if (!dladdr || !dladdr(&pool, &module) || !module.dli_fname) return;
  /* It fails for the main program, which stays anyway. */
  lc_open_module open_module = module_opener();
  if (!(open_module && open_module(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) && dlerror) dlerror();
}

/* In library.c. */
static int prepare_library(void);

static int surroundings_watch_launches(void) { return prepare_library(); }
static int is_hosted(void) { return 0; }
static struct lc_arena **arena_of_call(void) { return NULL; }
static void launch_begins(const lc_site *site) { (void)site; }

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
