// launch: --grid 1 --block 1
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include "common.cuh"

// PTX leaves the last bits of its approximations open, so these print fewer digits than they have.
#define SHOW(name, ...) printf(#name " %.4g %.11g\n", name##f(__VA_ARGS__), name(__VA_ARGS__))

KERNEL {
#pragma unroll 1
  for (double x = 0.7 + rank(); x < 1e7; x *= 1234.5) {
    double small = 1 / (1 + x);
    SHOW(sin, x); SHOW(cos, x); SHOW(tan, x); SHOW(asin, small); SHOW(atan2, x, -3.0);
    SHOW(exp, small); SHOW(expm1, small); SHOW(log, x); SHOW(log2, x); SHOW(log1p, x);
    SHOW(pow, x, 1.3); SHOW(cbrt, x); SHOW(rsqrt, x); SHOW(hypot, x, 2.0); SHOW(tanh, small);
    SHOW(erf, small); SHOW(lgamma, x); SHOW(tgamma, small); SHOW(sinpi, small);
    printf("fast %.3g %.3g %.3g %.3g\n", __sinf(small + 1), __expf(small), __logf(x), __fdividef(x, 3));
    int exponent;
    double exact[] = {sqrt(x), __fsqrt_rn(x), fmod(x, 0.3), fmodf(x, 0.3f), remainder(x, 0.3), rint(x),
                      roundf(x), floor(-x), ceilf(x), trunc(x), frexp(x, &exponent), ldexp(x, -1070),
                      nextafterf(x, 0), copysign(x, -1.0), fmin(x, __longlong_as_double(-1)), fma(x, x, -1.0),
                      double(llround(x)), double(ilogb(x)), double(isinf(float(x) * 1e38f))};
    for (double value : exact) {
      memcpy(out, &value, sizeof value);
      out += 2;
    }
    *out++ = exponent;
  }
  // This takes the slow path, which reduces the argument with a table.
  printf("%.11g\n", sin(1e22 + rank()));
}
