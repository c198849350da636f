// launch: --grid 1 --block 72
// builds: nvcc12 nvcc13-sm90 nvcc13-debug nvrtc clang-debug
#include "common.cuh"

KERNEL {
  Digest digest(out);
  __shared__ unsigned words[72];
  unsigned lane = rank() % 32, members = rank() < 64 ? ALL_LANES : 0xff, value = noise();
  digest << __shfl_sync(members, value, noise(1) % 8) << __shfl_up_sync(members, wide_noise(), 3);
  digest << __shfl_down_sync(members, double(value), 2, 8) << __shfl_xor_sync(members, float(value), 5);
  digest << __all_sync(members, value % 64) << __any_sync(members, value % 16 == 0);
  digest << __uni_sync(members, rank() < 40) << __match_any_sync(members, wide_noise() % 3);
  int is_same;
  digest << __match_all_sync(members, rank() / 48, &is_same);
  digest << is_same;

  // The two sides meet at different instructions.
  unsigned odd = __ballot_sync(members, value & 1);
  if (value & 1) {
    digest << __shfl_sync(odd, value, __ffs(odd) - 1);
    words[rank()] = value;
    __syncwarp(members);
  } else {
    digest << __ballot_sync(members & ~odd, value & 2);
    words[rank()] = ~value;
    __syncwarp(members);
  }
  digest << words[rank() ^ 1] << (__activemask() >> lane & 1);

  unsigned sum = value % 100;
#if __CUDA_ARCH__ >= 800
  sum = __reduce_add_sync(members, sum);
#else
  for (int step = __popc(members) / 2; step > 0; step /= 2) sum += __shfl_xor_sync(members, sum, step);
#endif
  digest << sum;
  if (rank() == 71) printf("%u\n", sum);
}
