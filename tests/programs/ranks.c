/* What a program may do on several ranks, and what it may not. Its argument names one. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 1200 };
static int x[N + 9], y[N + 9];

__attribute__((noinline)) static long work(int n, int factor) {
  long total = 0;
  for (int i = 0; i < n; i++) {
    int sum = 0;
    for (int j = 0; j < n; j++) sum += (x[j] ^ i) * factor;
    y[i] = sum;
    total += sum;
  }
  return total + y[n / 3] + y[n - 1];
}

static void *on_thread(void *total) { return *(long *)total = work(N, 5), NULL; }

static void links(void) {
  static int *best[N];
  for (int i = 0; i < N; i++) {
    int at = 0;
    for (int j = 0; j < N; j++) at += (x[j] ^ i) & 1;
    best[i] = &x[at];
  }
  printf("%d %d\n", *best[0], *best[N - 1]);

  static union { int *pointer; long number; } from[N], to[N];
  static int *copies[N];
  for (int i = 0; i < N; i++) from[i].pointer = best[i];
  puts("copying");
  for (int i = 0; i < N; i++) {
    y[i] = 0, to[i] = from[i];
    for (int j = 0; j < N; j++) y[i] += x[j] ^ i;
  }
  puts("copying");
  for (int i = 0; i < N; i++) {
    y[i] = 0, memcpy(&copies[i], &best[i], sizeof *best);
    for (int j = 0; j < N; j++) y[i] += x[j] ^ i;
  }
  printf("%d %d\n", to[N - 1].pointer == best[N - 1], copies[N - 1] == best[N - 1]);
}

enum { LINKS = 6000 };
typedef struct { int to; double weight; } link_to;

__attribute__((noinline)) static void scatter(int n, const link_to *all, float *out) {
  for (int i = 0; i < n; i++) {
    float value = out[all[i].to];
    for (int k = 0; k < 40; k++) value = 0.5f * value + i / (1 + value * value);
    out[all[i].to] = value;
  }
}

static link_to all[LINKS];
static float out[LINKS];

static void *scatter_elsewhere(void *unused) {
  static link_to others[LINKS];
  static float sums[LINKS];
  for (int i = 0; i < LINKS; i++) others[i].to = LINKS - 1 - i;
  for (int turn = 0; turn < 3; turn++) scatter(LINKS, others, sums);
  return unused;
}

/* One rank's padding changes, and one of its threads runs the same loop. Neither may change what that rank recalls. */
static void recall(int is_odd) {
  for (int i = 0; i < LINKS; i++) all[i].to = i * 7 % LINKS;
  for (int turn = 0; turn < 9; turn++) {
    scatter(LINKS, all, out);
    printf("%a\n", out[turn]);
    pthread_t thread;
    if (is_odd && turn == 3) pthread_create(&thread, NULL, scatter_elsewhere, NULL), pthread_join(thread, NULL);
    if (is_odd && turn == 6) ((volatile char *)&all[9])[sizeof(int)] = 1;
  }
}

int main(int count, char **words) {
  const char *what = words[1], *number = getenv("OMPI_COMM_WORLD_RANK");
  int is_odd = number && atoi(number) == 1, status;
  puts("start");
  for (int i = 0; i < N; i++) x[i] = rand() % 100;
  if (!strcmp(what, "trips")) printf("%ld\n", work(N + is_odd, 3));
  if (!strcmp(what, "values")) printf("%ld\n", work(N, 3 + is_odd));
  if (!strcmp(what, "early") && is_odd) return 0;
  if (!strcmp(what, "pointers")) links();
  if (!strcmp(what, "recall")) recall(is_odd);
  if (!strcmp(what, "others")) {
    long total;
    pthread_t thread;
    pthread_create(&thread, NULL, on_thread, &total);
    pthread_join(thread, NULL);
    fflush(stdout);
    if (!fork()) printf("%ld\n", work(N, 7)), exit(0);
    wait(&status);
    if (!fork()) execl(words[0], words[0], "plain", (char *)NULL);
    wait(&status);
    printf("%ld %d\n", total, status);
  }
  printf("%ld\n", work(N, 3));
}
