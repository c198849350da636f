// launch: --grid 2 --block 48 --shared 576
// builds: nvcc12 nvcc13-sm90 nvcc13-debug nvrtc
#include "common.cuh"

extern __shared__ double reals[];
extern __shared__ unsigned char same_bytes[];
__constant__ int constants[4] = {10, 20, 30, 40};
__device__ int4 vectors[96];
__device__ const uint2 pairs[2] = {{1, 2}, {3, 4}};

OUTLINED int load(const int* pointer) { return *pointer; }
OUTLINED unsigned space_of(const void* pointer) {
  return __isGlobal(pointer) | __isShared(pointer) << 1 | __isConstant(pointer) << 2 | __isLocal(pointer) << 3;
}
OUTLINED short* hidden_shared() {
  __shared__ short shorts[48];
  return shorts;
}

KERNEL {
  Digest digest(out);
  __shared__ int fixed[48];
  unsigned me = threadIdx.x, other = 47 - me;
  int* integers = reinterpret_cast<int*>(reals + 48);
  int local[3] = {int(noise()), 2, 3};
  reals[me] = noise(1);
  integers[me] = noise(2);
  fixed[me] = noise(3);
  hidden_shared()[me] = noise(4);
  __stcg(&vectors[rank()], make_int4(noise(5), 1, 2, me));
  __syncthreads();
  int4* vector = &vectors[blockIdx.x * 48 + other];
  const int* pointers[] = {local + me % 3, fixed + other, integers + other, constants + me % 4, &vector->x};
  for (unsigned i = 0; i < 5; ++i) {
    digest << load(pointers[(me + i) % 5]) << space_of(pointers[(me + i) % 5]);
  }
  digest << reals[other] << same_bytes[other * 8 + 6] << int(hidden_shared()[other]);
  digest << __ldcg(vector).w << __ldg(&pairs[me % 2]).y << __ldcv(&vector->x) << __ldcs(&vector->z);
  digest << *static_cast<int*>(__cvta_shared_to_generic(__cvta_generic_to_shared(fixed + other)));
  unsigned dynamic_bytes;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(dynamic_bytes));
  if (rank() == 0) printf("%u bytes\n", dynamic_bytes);
}
