// launch: --grid 1 --block 32
// builds: nvcc12 nvcc13-sm90 clang
#include "common.cuh"

using u128 = unsigned __int128;

__device__ u128 modulus = u128(0x1234567) << 70 | 0xabcdef01;

OUTLINED u128 multiply_add(u128 left, u128 right, __int128 addend) { return left * right + addend; }

__device__ void absorb(Digest& digest, u128 value) { digest << u64(value) << u64(value >> 64); }

KERNEL {
  Digest digest(out);
  u128 left = u128(wide_noise()) << 64 | wide_noise(1), right = wide_noise(2) >> rank();
  absorb(digest, multiply_add(left, right, -__int128(rank())));
  absorb(digest, left / (right + 1));
  absorb(digest, left % modulus);
  absorb(digest, __int128(left) / -__int128(right + 1));
  absorb(digest, left << rank() * 4 ^ u128(__int128(left) >> rank() * 4));
  digest << (left < right * right) << (__int128(left) < 0);
  long long wide = wide_noise(3), divisor = int(noise(4)) | 1;
  digest << wide / divisor << wide % divisor << wide / 1000 << u64(wide) % 97;
  digest << __umul64hi(wide, right) << __mul64hi(wide, divisor) << __clzll(right) << __ffsll(wide);
  if (rank() == 0) printf("%016llx%016llx\n", u64(left * left >> 64), u64(left * left));
}
