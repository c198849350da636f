// launch: --grid 1 --block 64
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>

#include "common.cuh"

template <cub::BlockLoadAlgorithm LOAD, cub::BlockStoreAlgorithm STORE>
__device__ void shuffle(unsigned* words) {
  using Load = cub::BlockLoad<unsigned, 64, 4, LOAD>;
  using Store = cub::BlockStore<unsigned, 64, 4, STORE>;
  using Exchange = cub::BlockExchange<unsigned, 64, 4>;
  __shared__ typename Load::TempStorage load;
  __shared__ typename Store::TempStorage store;
  __shared__ typename Exchange::TempStorage exchange;
  unsigned items[4], tail[4], places[4];
  Load(load).Load(words, items);
  __syncthreads();
  Load(load).Load(words + 4, tail, 201, 9u);
  for (unsigned i = 0; i < 4; ++i) {
    items[i] = items[i] * 3 + tail[i];
    places[i] = (rank() * 4 + i) * 37 % 256;
  }
  Exchange(exchange).ScatterToBlocked(items, items, places);
  __syncthreads();
  Store(store).Store(words, items);
  __syncthreads();
}

KERNEL {
  for (unsigned i = 0; i < 4; ++i) out[i * 64 + rank()] = noise(i);
  __syncthreads();
  shuffle<cub::BLOCK_LOAD_VECTORIZE, cub::BLOCK_STORE_TRANSPOSE>(out);
  shuffle<cub::BLOCK_LOAD_TRANSPOSE, cub::BLOCK_STORE_WARP_TRANSPOSE>(out);
  shuffle<cub::BLOCK_LOAD_WARP_TRANSPOSE, cub::BLOCK_STORE_VECTORIZE>(out);
  shuffle<cub::BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED, cub::BLOCK_STORE_STRIPED>(out);
  if (rank() == 0) printf("%u\n", out[255]);
}
