/* The environment's variables, and how many processors there are to use. */

#define MOST_THREADS 1024

static struct {
  int log, shuffle;
  uint64_t seed;
} settings;

/* A variable's value, or null if it is unset or empty. */
static const char *variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

static int variable_is(const char *name, const char *value) { return variable(name) && !strcmp(variable(name), value); }

static void read_settings(void) {
  const char *seed = variable("LOOPCAST_SHUFFLE");
  settings.log = variable_is("LOOPCAST_LOG", "info");
  settings.shuffle = seed != NULL;
  for (; seed && *seed; seed++) settings.seed = settings.seed * 1000003 + (unsigned char)*seed;
}

/* Reads up to two numbers from a file. Those that it lacks, such as "max", are left alone. */
static void read_numbers(const char *root, const char *group, const char *name, long long *first, long long *second) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s%s/%s", root, group, name) >= (int)sizeof path) return;
  FILE *file = fopen(path, "re");
  if (!file) return;
  if (fscanf(file, "%lld", first) == 1 && second && fscanf(file, "%lld", second) != 1) *second = 0;
  fclose(file);
}

/* The tightest quota of a control group and its ancestors, in processors. Shortens `group`. */
static uint64_t group_quota(const char *mount, char *group, int unified) {
  uint64_t least = MOST_THREADS;
  for (;;) {
    long long quota = 0, period = 0;
    if (unified) {
      read_numbers(mount, group, "cpu.max", &quota, &period);
    } else {
      read_numbers(mount, group, "cpu.cfs_quota_us", &quota, NULL);
      read_numbers(mount, group, "cpu.cfs_period_us", &period, NULL);
    }
    if (quota > 0 && period > 0) least = lesser(least, (quota + period - 1) / period);
    char *slash = strrchr(group, '/');
    if (!slash) return least;
    *slash = 0;
  }
}

/* The processors that the groups in a file like /proc/self/cgroup allow. A container may see its own group as the root
   of the mount, so every ancestor is tried. */
static uint64_t cgroup_processors(const char *membership, const char *mount) {
  uint64_t least = MOST_THREADS;
  FILE *file = fopen(membership, "re");
  if (!file) return least;
  char line[PATH_MAX], cpu_mount[256];
  snprintf(cpu_mount, sizeof cpu_mount, "%s/cpu", mount);
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\n")] = 0;
    char *group = line;
    strsep(&group, ":");
    char *controllers = strsep(&group, ":");
    if (!group) continue;
    if (!*controllers) least = lesser(least, group_quota(mount, group, 1));
    for (char *name; (name = strsep(&controllers, ","));)
      if (!strcmp(name, "cpu")) least = lesser(least, group_quota(cpu_mount, group, 0));
  }
  fclose(file);
  return least;
}

static uint64_t allowed_processors(void) {
  cpu_set_t sets[8];
  if (sched_getaffinity(0, sizeof sets, sets)) return 1;
  return CPU_COUNT_S(sizeof sets, sets);
}

static int count_threads(void) {
  const char *asked = variable("LOOPCAST_THREADS");
  if (asked) {
    char *rest;
    long count = strtol(asked, &rest, 10);
    if (!*rest && count >= 1 && count <= MOST_THREADS) return count;
    fprintf(stderr, "loopcast: ignoring LOOPCAST_THREADS=%s: give a number from 1 to %d\n", asked, MOST_THREADS);
  }
  return lesser(allowed_processors(), cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup"));
}
