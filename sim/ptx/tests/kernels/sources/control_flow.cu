// launch: --grid 2,1,2 --block 5,3,2
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include "common.cuh"

OUTLINED unsigned interpret(unsigned program, unsigned value) {
  for (; program != 0; program >>= 4) {
    switch (program & 15) {
      case 0: value += 17; break;
      case 1: value *= 5; [[fallthrough]];
      case 2: value ^= value >> 7; break;
      case 3: value = __popc(value) + program; break;
      case 4: continue;
      case 5: value /= program; break;
      case 6: value %= 1000003; break;
      case 7: if (value & 1) return value; break;
      case 8: value = int(value) / 7; break;
      case 9: value = __clz(value) - value; break;
      case 10: value = max(value, program); break;
      case 11: value = __byte_perm(value, program, 0x5140); break;
      case 13: value = min(int(value), -3); break;
      default: value = -value;
    }
    ++value;
  }
  return value;
}

KERNEL {
  Digest digest(out);
  digest << interpret(noise(), noise(1)) << interpret(noise(2), 1) << warpSize;
  unsigned steps = 0;
  for (u64 n = rank() + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
    for (unsigned bit = 0; bit < n % 4; ++bit) {
      if (++steps > 60) goto done;
    }
  }
done:
  digest << steps;
  if (rank() == 119) {
    printf("%u,%u,%u of %u,%u,%u\n", threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z);
  }
}
