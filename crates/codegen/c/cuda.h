/* The CUDA spelling of what printed kernels use. The pieces are picked as those of prelude.h are. */

#define KERNEL(items) extern "C" __global__ void __launch_bounds__(items)

#define FIXED_KERNEL(x, y, z) extern "C" __global__ void __launch_bounds__(x * y * z)

#define SQUARE_KERNEL(side) extern "C" __global__ void __launch_bounds__(side * side, 2)

#define RESTRICT __restrict__

#define GROUP(axis, letter) blockIdx.letter

#define ITEM(axis, letter) threadIdx.letter

#define BARRIER __syncthreads()

#define GLOBAL_BARRIER __syncthreads()

/* Constant memory would serve a warp's different places one after another. */
#define TABLE __device__ const __align__(16)

#define LOCAL_ARRAY __shared__ __align__(16)

#define PRIVATE_ARRAY __align__(16)

#define AT(type, address) (*(type *)(address))

#define IN_TABLE(type, address) (*(const type *)(address))

#define IN_LOCAL(type, address) (*(type *)(address))

#define IN_PRIVATE(type, address) (*(type *)(address))

template <class To, class From> __device__ inline To lc_bits_as(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

#define BITCAST(from, to, value) lc_bits_as<to, from>(value)

#define INT32_MIN (-2147483647 - 1)

#define INT64_MIN (-9223372036854775807LL - 1)

#define uintptr_t unsigned long long

#define HELPER static __device__ __forceinline__

#define GLOBAL_SPACE

#define LOCAL_SPACE

#define AWAIT_TOKEN(place, turn) \
  do { \
    while (*(volatile unsigned *)(place) != (turn)) {} \
    __threadfence_system(); \
  } while (0)

#define GIVE_TOKEN(place, turn) (__threadfence_system(), *(volatile unsigned *)(place) = (turn))
