// launch: --grid 1 --block 64
// builds: nvcc12 nvcc13-lines nvrtc clang
#include <cub/block/block_merge_sort.cuh>

#include "common.cuh"

struct Key {
  unsigned char major;
  double minor;
};
struct Before {
  __device__ bool operator()(const Key& a, const Key& b) const {
    return a.major != b.major ? a.major < b.major : a.minor < b.minor;
  }
};

KERNEL {
  Digest digest(out);
  using Sort = cub::BlockMergeSort<Key, 64, 3, unsigned>;
  __shared__ Sort::TempStorage storage;
  Key keys[3];
  unsigned values[3];
  for (unsigned i = 0; i < 3; ++i) {
    keys[i] = {(unsigned char)(noise(i) % 5), double(noise(i + 3) % 9)};
    values[i] = rank() * 3 + i;
  }
  Sort(storage).StableSort(keys, values, Before());
  for (const Key& key : keys) digest << key.major << key.minor;
  digest.each(values);
  if (rank() == 63) printf("%d %g %u\n", keys[2].major, keys[2].minor, values[2]);
}
