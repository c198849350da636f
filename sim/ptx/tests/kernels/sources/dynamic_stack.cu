// launch: --grid 1 --block 34
// builds: nvcc12 nvcc13-sm90 nvcc13-debug
#include <alloca.h>

#include "common.cuh"

OUTLINED void fill(unsigned* words, unsigned count) {
  for (unsigned i = 0; i < count; ++i) words[i] = noise(i + count);
}

OUTLINED unsigned fold(unsigned count, unsigned depth) {
  unsigned* words = static_cast<unsigned*>(alloca(count * sizeof(unsigned)));
  fill(words, count);
  unsigned sum = depth ? fold(count + 1, depth - 1) : 0;
  for (unsigned i = 0; i < count; ++i) sum = sum * 7 + words[i];
  return sum;
}

KERNEL {
  out[rank()] = fold(rank() % 5 + 1, 2) + fold(3, 0);
  if (rank() == 0) printf("%u\n", out[0]);
}
