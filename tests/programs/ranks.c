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

int main(int count, char **words) {
  const char *what = words[1], *number = getenv("OMPI_COMM_WORLD_RANK");
  int is_odd = number && atoi(number) == 1, status;
  puts("start");
  for (int i = 0; i < N; i++) x[i] = rand() % 100;
  if (!strcmp(what, "trips")) printf("%ld\n", work(N + is_odd, 3));
  if (!strcmp(what, "values")) printf("%ld\n", work(N, 3 + is_odd));
  if (!strcmp(what, "early") && is_odd) return 0;
  if (!strcmp(what, "pointers")) links();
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
