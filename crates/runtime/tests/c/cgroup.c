/* Prints the processors that a made-up tree of control groups allows. */
#include "../../../toolchain/c/system.h"
#include "hooks.h"
#include "../../../toolchain/c/runtime.h"
#include "../../../toolchain/c/settings.c"

int main(int count, char **arguments) { printf("%d", (int)cgroup_processors(arguments[1], arguments[2])); }
