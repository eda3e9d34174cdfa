// What a process may do around its loops that a device's library must put up with. The argument picks one.
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 1 << 16 };

static void update(unsigned *a) {
  errno = 0;
  for (int i = 0; i < N; i++) a[i] = a[i] * 3 + i;
  printf("%u %u, errno %d\n", a[1], a[N - 1], errno);
  fflush(stdout);
}

#ifdef MODULE
void update_in_module(unsigned *a) { update(a); }
#else

#ifdef SETUID
// What the system tells a setuid program.
unsigned long getauxval(unsigned long kind) { return kind == AT_SECURE; }
#endif

static unsigned numbers[N];

static void update_in_child(void) {
  int status;
  if (fork() == 0) update(numbers), _exit(0);
  wait(&status);
  printf("the child ended with %d\n", status);
}

// The signal would end the process if a driver's thread took it.
static void wait_for_signal(void) {
  sigset_t set;
  int number;
  sigemptyset(&set), sigaddset(&set, SIGUSR1), sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGUSR1);
  usleep(50000);
  sigwait(&set, &number);
  printf("signal %d\n", number);
}

static void use_module(void) {
#ifndef STATIC
  void *module = dlopen("./module.so", RTLD_NOW);
  ((void (*)(unsigned *))dlsym(module, "update_in_module"))(numbers);
  dlclose(module);
#endif
}

int main(int argc, char **argv) {
  const char *name = argv[argc - 1];
  if (!strcmp(name, "fork_first")) update_in_child();
  update(numbers);
  if (!strcmp(name, "fork")) update_in_child(), update(numbers);
  if (!strcmp(name, "signals")) wait_for_signal();
  if (!strcmp(name, "modules")) use_module(), update(numbers), use_module();
  return 0;
}
#endif
