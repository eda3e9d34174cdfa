/* With PLUGIN, a library that launches; without, a program that loads and closes it. */
#include "check.h"

#include <dlfcn.h>

#ifdef PLUGIN
void work(void) { meet(3, NULL); }
#else
int main(int count, char **arguments) {
  alarm(100);
  CHECK(!dlclose(dlopen(arguments[1], RTLD_NOW)) && !dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD));
  for (int round = 0; round < 20; round++) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    CHECK(library && !dlsym(library, "loopcast_hooks_v1"));
    ((void (*)(void))dlsym(library, "work"))();
    CHECK(!dlclose(library));
    usleep(1000); /* the workers are spinning in its code */
  }
  return !dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD);
}
#endif
