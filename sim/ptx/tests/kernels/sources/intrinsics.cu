// launch: --grid 1 --block 32
// builds: nvcc12 nvcc13-sm90 nvrtc clang-debug
#include "common.cuh"

KERNEL {
  Digest digest(out);
  unsigned a = noise(), b = noise(1), c = noise(2);
  digest << __brev(a) << __brevll(wide_noise()) << __popcll(wide_noise()) << __ffs(a << rank());
  digest << __funnelshift_l(a, b, c) << __funnelshift_rc(a, b, c % 40) << __byte_perm(a, b, c & 0x7777);
  digest << __mul24(a, b) << __umul24(a, b) << __mulhi(a, b) << __sad(a, b, c) << __usad(a, b, c);
  digest << __hadd(int(a), int(b)) << __urhadd(a, b) << abs(int(a)) << __fns(a, rank(), 2);
  digest << __vadd2(a, b) << __vsub4(a, b) << __vaddss2(a, b) << __vaddus4(a, b) << __vabs4(a);
  digest << __vabsdiffu4(a, b) << __vavgu2(a, b) << __vcmpgts4(a, b) << __vmaxs2(a, b);
  digest << __vminu4(a, b) << __vsadu4(a, b) << __vseteq2(a, a & b) << __vnegss2(a);
  digest << __dp4a(int(a), int(b), int(c)) << __dp2a_hi(a, b, c);
  float x = int(a) / 1024.0f, y = __uint2float_rz(b);
  digest << __fadd_rd(x, y) << __fmul_ru(x, y) << __fmaf_rz(x, x, y) << __fdiv_rn(x, y);
  digest << __frcp_ru(x) << __fsqrt_rd(y) << __saturatef(x) << __float2int_rd(x) << __float2ull_ru(y);
  double z = __ll2double_ru(wide_noise(3));
  digest << __dadd_rz(z, x) << __ddiv_ru(z, y) << __dsqrt_rn(fabs(z)) << __double2float_rd(z);
  digest << __double2hiint(z) << __hiloint2double(a >> 2, b) << __double2ll_rn(z / 4);
  if (rank() == 0) printf("%a %a\n", x, z);
}
