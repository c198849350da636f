// launch: --grid 1 --block 40
// builds: nvcc12-lines nvcc13 nvrtc clang
#include "common.cuh"

OUTLINED unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

OUTLINED bool is_odd(unsigned n);
OUTLINED bool is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
OUTLINED bool is_odd(unsigned n) { return n != 0 && is_even(n - 1); }

struct Frame {
  const Frame* caller;
  unsigned value;
};

// The innermost call reads the locals of all the others.
OUTLINED unsigned chain(const Frame* caller, unsigned depth) {
  Frame frame = {caller, noise(depth)};
  if (depth > 0) return chain(&frame, depth - 1) ^ frame.value >> 3;
  unsigned sum = 0;
  for (const Frame* each = &frame; each; each = each->caller) sum = sum * 3 + each->value;
  return sum;
}

OUTLINED void quicksort(unsigned char* first, unsigned char* end) {
  if (end - first < 2) return;
  unsigned char* split = first;
  for (unsigned char* each = first; each != end; ++each) {
    if (*each > end[-1]) continue;
    unsigned char moved = *each;
    *each = *split;
    *split++ = moved;
  }
  quicksort(first, split - 1);
  quicksort(split, end);
}

KERNEL {
  unsigned char bytes[6];
  for (int i = 0; i < 6; ++i) bytes[i] = noise(i);
  quicksort(bytes, bytes + 6);
  Digest(out).each(bytes) << fibonacci(rank() % 8) << is_even(rank() % 7) << chain(nullptr, rank() % 5);
  if (rank() == 7) printf("%u\n", fibonacci(rank()));
}
