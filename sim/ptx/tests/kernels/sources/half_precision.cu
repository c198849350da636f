// launch: --grid 1 --block 32
// builds: nvcc12 nvcc13 nvcc13-sm90 nvrtc clang
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "common.cuh"

__device__ __half sum;
__device__ __half2 sums;

OUTLINED __half2 scale(__half2 pair, __half by) { return __hmul2_rn(pair, __half2half2(by)); }

KERNEL {
  Digest digest(out);
  float x = int(noise()) / 16777216.0f, y = noise(1) / 1073741824.0f;
  __half a = __float2half(x), b = __float2half_rz(y);
  digest << __hadd_rn(a, b) << __hsub_rn(a, b) << __hmul_rn(a, b) << __hfma(a, b, a) << __hneg(a);
  digest << __habs(a) << __hmax(a, b) << __hlt(a, b) << __hisnan(a) << __hadd_sat(a, b) << hfloor(a);
  digest << __half2int_rn(a) << __int2half_rd(noise(2) % 5000) << __double2half(x) << __half2float(b);
  __half2 pair = scale(__floats2half2_rn(x, y), b);
  digest << __hfma2(pair, pair, __lowhigh2highlow(pair)) << __hgt2(pair, __halves2half2(b, a));
  digest << __shfl_xor_sync(ALL_LANES, pair, 1) << __high2float(pair) << __hbeq2(pair, pair);
  __nv_bfloat16 c = __float2bfloat16(x), d = __float2bfloat16_rz(y);
  digest << c << d << __bfloat162float(c) << __floats2bfloat162_rn(x, y);
  // Small whole numbers add up exactly in any order.
  atomicAdd(&sum, __uint2half_rn(rank()));
  atomicAdd(&sums, __floats2half2_rn(1, -2));
  __syncthreads();
  if (rank() == 0) {
    printf("%g %g %g\n", __half2float(sum), __low2float(sums), __high2float(sums));
    printf("%.2g %.2g %.2g\n", __half2float(hexp(b)), __half2float(hsqrt(b)), __half2float(__hdiv(a, b)));
  }
}
