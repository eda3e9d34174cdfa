/* What the files of the runtime share. */

/* Data that threads write sits this far apart, since processors fetch cache lines in pairs. */
#define APART __attribute__((aligned(128)))
#define LOAD(place, order) atomic_load_explicit(&(place), memory_order_##order)
#define STORE(place, value, order) atomic_store_explicit(&(place), value, memory_order_##order)

#if UINTPTR_MAX > 0xffffffffu
#define LAST_USER_ADDRESS ((char *)(UINTPTR_MAX >> 2))
#else
#define LAST_USER_ADDRESS ((char *)UINTPTR_MAX)
#endif

/* These differ between a built program (standalone.c) and a module that loopcast has loaded (hosted.c). */

/* Keeps this code in memory for the sake of its threads. */
static void pin_module(void);
/* Whether every launch must reach `launch`, however small. */
static int surroundings_watch_launches(void);
/* A host joins the workers itself, and shows progress, for which long work is cut up even on one thread. */
static int is_hosted(void);
/* Ends the call, or else the program, with the devices' error. */
static void give_up(const lc_site *);
/* Facts about the calling thread, while devices are in use. `__thread` would make libraries need the dynamic loader. */
enum { HELD = 1, LOADING = 2, CPU_ONLY = 4 };
static uintptr_t thread_flags(void);
static void set_thread_flags(uintptr_t);
/* Where the calling thread's scratch memory is kept, if that is the call's and not the thread's own. */
static struct lc_arena **arena_of_call(void);
static void launch_begins(const lc_site *);
static void launch_ended(const lc_site *, uint64_t iterations, int threads);

static uint64_t lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* Starts a line of stderr with a site, if there is one. */
static void print_place(const lc_site *site) {
  if (site && site->line > 0)
    fprintf(stderr, "loopcast: %s:%d:%d: ", site->file, (int)site->line, (int)site->column);
  else
    fputs("loopcast: ", stderr);
}
