// launch: --grid 1 --block 33
// builds: nvcc12 nvcc13-sm90 nvcc13-debug
#include <cstdarg>

#include "common.cuh"

OUTLINED double weigh(int pairs, ...) {
  va_list rest;
  va_start(rest, pairs);
  double sum = 0;
  while (pairs-- > 0) {
    sum += va_arg(rest, int);
    sum += va_arg(rest, double);
  }
  va_end(rest);
  return sum;
}

KERNEL {
  Digest(out) << weigh(rank() % 3, int(noise()), 1.5, -3, 2.25) << weigh(rank() / 64);
  if (rank() == 1) printf("%g\n", weigh(rank(), 2, 0.5));
}
