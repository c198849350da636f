// launch: --grid 1 --block 32
// builds: nvcc12 nvcc13-sm90 nvrtc
#include <cuda/std/array>
#include <cuda/std/bit>
#include <cuda/std/complex>
#include <cuda/std/limits>
#include <cuda/std/optional>
#include <cuda/std/span>
#include <cuda/std/tuple>

#include "common.cuh"

namespace cs = cuda::std;

OUTLINED cs::optional<cs::tuple<char, double, unsigned>> find_odd(cs::span<const unsigned> values) {
  for (unsigned value : values) {
    if (value & 1) return cs::make_tuple(char(value), double(value), cs::rotl(value, 5));
  }
  return cs::nullopt;
}

KERNEL {
  Digest digest(out);
  cs::array<unsigned, 2> values = {noise(), noise(1)};
  if (auto found = find_odd(values)) digest << cs::get<0>(*found) << cs::get<1>(*found) << cs::get<2>(*found);
  digest << cs::countl_zero(noise() >> rank()) << cs::popcount(wide_noise()) << cs::bit_ceil(rank());
  cs::complex<double> number(rank(), -2);
  number = number * number + cs::conj(number);
  digest << number.real() << number.imag() << cs::numeric_limits<float>::denorm_min() * rank();
  if (rank() == 3) printf("%g %g %.6g\n", number.real(), number.imag(), cs::abs(number));
}
