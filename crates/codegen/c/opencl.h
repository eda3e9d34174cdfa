/* The OpenCL C spelling of what printed kernels use. The pieces are picked as those of prelude.h are. */

#define KERNEL(items) __kernel void

#define FIXED_KERNEL(x, y, z) __kernel __attribute__((reqd_work_group_size(x, y, z))) void

#define SQUARE_KERNEL(side) FIXED_KERNEL(side, side, 1)

#define RESTRICT restrict

#define GROUP(axis, letter) get_group_id(axis)

#define ITEM(axis, letter) get_local_id(axis)

#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

#define GLOBAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define TABLE __constant __attribute__((aligned(16)))

#define LOCAL_ARRAY __local __attribute__((aligned(16)))

#define PRIVATE_ARRAY __attribute__((aligned(16)))

#define AT(type, address) (*(__global type *)(address))

#define IN_TABLE(type, address) (*(__constant type *)(address))

#define IN_LOCAL(type, address) (*(__local type *)(address))

#define IN_PRIVATE(type, address) (*(type *)(address))

#define BITCAST(from, to, value) AS_##to((from)(value))
#define AS_i32 as_int
#define AS_u32 as_uint
#define AS_f32 as_float
#define AS_i64 as_long
#define AS_u64 as_ulong
#define AS_f64 as_double

#define INT32_MIN (-2147483647 - 1)

#define INT64_MIN (-9223372036854775807L - 1)

#define HELPER static inline __attribute__((always_inline))

#define GLOBAL_SPACE __global

#define LOCAL_SPACE __local

/* A device that has no wider scope than its own shares the host's caches. */
#if __OPENCL_C_VERSION__ == 200 || defined __opencl_c_atomic_scope_all_devices
#define WITH_HOST memory_scope_all_svm_devices
#else
#define WITH_HOST memory_scope_device
#endif

#define AWAIT_TOKEN(place, turn) \
  while (atomic_load_explicit((volatile __global atomic_uint *)(place), memory_order_acquire, WITH_HOST) != (turn))

#define GIVE_TOKEN(place, turn) \
  atomic_store_explicit((volatile __global atomic_uint *)(place), turn, memory_order_release, WITH_HOST)
