// launch: --grid 1 --block 33
// builds: nvcc12 nvcc13-sm90 nvcc13-debug nvrtc clang clang-debug
#include "common.cuh"

struct Mixed {
  char letter;
  double real;
  short pair[3];
  bool flag;
};
struct alignas(16) Wide {
  unsigned words[12];
};
struct Bytes {
  signed char bytes[3];
};
struct Empty {};
struct Fields {
  unsigned low : 3;
  int middle : 11;
  u64 high : 40;
};
union Pun {
  float real;
  unsigned word;
  unsigned char bytes[4];
};

OUTLINED Mixed change(Mixed mixed, Empty, signed char by, bool flag) {
  mixed.letter += by;
  mixed.real *= 2;
  mixed.pair[by & 1] = by;
  mixed.flag = !flag;
  return mixed;
}
OUTLINED Wide rotate(Wide wide, unsigned by) {
  Wide result;
  for (unsigned i = 0; i < 12; ++i) result.words[i] = wide.words[(i + by) % 12];
  return result;
}
OUTLINED Bytes reverse(Bytes it) { return {{it.bytes[2], it.bytes[1], it.bytes[0]}}; }
OUTLINED short narrow(unsigned short left, signed char right) { return left * right; }
OUTLINED float4 swizzle(float4 reals, uchar2 bytes, double2 wide) {
  return make_float4(reals.w, bytes.y, wide.x, reals.x);
}
OUTLINED Fields step(Fields fields) {
  ++fields.low;
  fields.middle /= -2;
  fields.high <<= 1;
  return fields;
}
OUTLINED Pun poke(Pun pun, unsigned index) {
  pun.bytes[index] = 0x3f;
  return pun;
}

KERNEL {
  Digest digest(out);
  Mixed mixed = change({'a', double(noise()), {1, -2, 3}, true}, {}, noise(1), rank() & 1);
  digest.each(mixed.pair) << mixed.letter << mixed.real << mixed.flag;
  Wide wide;
  for (unsigned i = 0; i < 12; ++i) wide.words[i] = noise(i);
  digest.each(rotate(rotate(wide, rank()), 5).words);
  digest.each(reverse({{(signed char)noise(2), -1, 7}}).bytes) << int(narrow(noise(3), noise(4)));
  float4 reals = swizzle(make_float4(rank(), 1, 2, 3), make_uchar2(1, noise()), make_double2(rank(), 0));
  digest << reals.x << reals.y << reals.z << reals.w;
  Fields fields = step({noise() & 7, int(noise(1)) >> 21, wide_noise() >> 24});
  digest << unsigned(fields.low) << int(fields.middle) << u64(fields.high);
  digest << poke({float(rank())}, rank() % 4).word;
  auto closure = [=](int by) { return mixed.pair[by % 3] + wide.words[by % 12]; };
  digest << closure(rank());
  if (rank() == 32) printf("%d %.0f %d\n", mixed.letter, mixed.real, mixed.pair[1]);
}
