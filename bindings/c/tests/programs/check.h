#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <loopcast.h>

#define CHECK(condition)                                                                                      \
  do {                                                                                                        \
    if (!(condition)) {                                                                                       \
      fprintf(stderr, "line %d: %s is false; last error: %s\n", __LINE__, #condition, loopcast_last_error()); \
      exit(1);                                                                                                \
    }                                                                                                         \
  } while (0)

#define OK(call) CHECK((call) == LOOPCAST_OK)
#define FAILS(call, kind, words) CHECK((call) == LOOPCAST_ERROR_##kind && strstr(loopcast_last_error(), words))
#define COUNT(array) (sizeof(array) / sizeof *(array))
