// launch: --grid 1 --block 1
// builds: nvcc12 nvcc13-debug nvrtc clang
#include "common.cuh"

KERNEL {
  int one = rank() + 1;
  char local[] = "local";
  __shared__ char shared[2];
  shared[0] = 's', shared[1] = 0;
  local[0] += one;
  *out++ = printf("no arguments, 100%%\n");
  *out++ = printf("%d %lld %c %f %hd %s %u\n", -one, -5ll * one, 'x', 1.5f, short(-one), local, -one);
  *out++ = printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d]\n", one, one, -one, one, one, one);
  *out++ = printf("%x %#X %#o %lu %llx %hu %i\n", 255, 255, 8, ~0ul, 1ull << 40, 65537, -3);
  *out++ = printf("%e %.2E %g %G %a %10.3f %lf\n", 1e-300, 12345.678, 1e5, 1e-5, 0.1, -2.0005, 1e22);
  *out++ = printf("%f %f %g\n", one / 0.0, -one / 0.0, -0.0);
  *out++ = printf("[%8s] [%-8s] [%.2s] [%s] [%3c]\n", shared, local, local, "", 'c');
  *out++ = printf("%p %p\n", reinterpret_cast<void*>(0x1234), static_cast<void*>(nullptr));
  *out++ = printf("[%*d] [%*s] [%0*x] [%*.1f] [%s]\n", 4, one, -7, local, 4, 10, 6, 1.25, one ? nullptr : local);
  *out++ = printf(one ? "no newline, " : "%d");
  *out++ = printf("caf\xc3\xa9\n");
  assert(one == 1 && "this holds");
}
