// Preloaded, this shows strace the calls that would not reach the kernel: each makes a write of its name to no file.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHOW(name)                                                                                                     \
  int saved = errno;                                                                                                   \
  syscall(SYS_write, -1, #name, sizeof #name - 1);                                                                     \
  errno = saved;

// dlsym may allocate, so these go by glibc's other names for them.
#define ALLOCATOR(result, name, parameters, arguments)                                                                 \
  result __libc_##name parameters;                                                                                     \
  result name parameters {                                                                                             \
    SHOW(name) return __libc_##name arguments;                                                                         \
  }

#define NEXT(result, name, parameters, arguments)                                                                      \
  result name parameters {                                                                                             \
    SHOW(name) return ((result(*) parameters)dlsym(RTLD_NEXT, #name))arguments;                                        \
  }

ALLOCATOR(void *, malloc, (size_t size), (size))
ALLOCATOR(void *, calloc, (size_t count, size_t size), (count, size))
ALLOCATOR(void *, realloc, (void *old, size_t size), (old, size))
ALLOCATOR(void, free, (void *old), (old))
NEXT(int, posix_memalign, (void **place, size_t alignment, size_t size), (place, alignment, size))
NEXT(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
NEXT(int, pthread_mutex_lock, (void *lock), (lock))
NEXT(int, pthread_rwlock_rdlock, (void *lock), (lock))
NEXT(int, pthread_rwlock_wrlock, (void *lock), (lock))
NEXT(int, pthread_spin_lock, (void *lock), (lock))
NEXT(void, flockfile, (void *file), (file))
