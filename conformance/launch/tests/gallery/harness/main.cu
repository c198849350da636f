// Runs the source that is included before it for many rounds on a GPU, and counts what goes wrong.
// It takes that source's launch options, `--rounds N` and `--patience-ms N`.
#include <cstring>
#include <map>
#include <string>

// Each costs all of the patience.
constexpr unsigned HANGS_MAX = 10;

// By name, and an `--arg` by its type. The last of a name counts.
struct Options : std::map<std::string, std::string> {
  Options(int count, char** words) {
    for (int at = 1; at + 1 < count; at += 2) {
      std::string name = words[at], value = words[at + 1];
      if (size_t colon = value.find(':'); name == "--arg") {
        name = value.substr(0, colon);
        value.erase(0, colon + 1);
      }
      insert_or_assign(name, value);
    }
  }

  unsigned number(const char* name) const { return std::stoul(at(name)); }
};

struct Counts {
  unsigned rounds, wrong, hung, crashed;
};

template <class State>
void measure(void (*kernel)(State*, unsigned), const Options& options, Counts& counts) {
  bool is_pinned = options.count("pinned");
  unsigned bytes = options.number(is_pinned ? "pinned" : "buf"), salt = 1;
  dim3 grid(options.number("--grid")), block(options.number("--block"));
  void* memory;
  must(is_pinned ? cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) : cudaMalloc(&memory, bytes));
  // Loads the kernel now, which could otherwise pass for a hang.
  cudaFuncAttributes attributes;
  must(cudaFuncGetAttributes(&attributes, kernel));

  cudaStream_t stream = new_stream();
  void* arguments[] = {&memory, &salt};
  Action launch = [&] {
    must(options.count("--cooperative")
             ? cudaLaunchCooperativeKernel(kernel, grid, block, arguments, 0, stream)
             : cudaLaunchKernel(kernel, grid, block, arguments, 0, stream));
  };
  while (counts.rounds < options.number("--rounds") && counts.hung < HANGS_MAX) {
    salt = 1 + ++counts.rounds * 7919 % 65536;
    Verdict device = host_verdict = {options.number("--patience-ms") * 1'000'000ull};
    is_pinned ? void(memset(memory, 0, bytes)) : must(cudaMemset(memory, 0, bytes));
    must(cudaMemcpyToSymbol(device_verdict, &device, sizeof device));
    must(cudaDeviceSynchronize());

    until_it_gives_up([&] { drive(static_cast<State*>(memory), salt, launch); });
    must(cudaDeviceSynchronize());
    must(cudaMemcpyFromSymbol(&device, device_verdict, sizeof device));
    bool has_hung = device.has_hung || host_verdict.has_hung;
    counts.hung += has_hung;
    counts.wrong += !has_hung && (device.is_wrong || host_verdict.is_wrong);
  }
}

int main(int count, char** words) {
  Counts counts{};
  try {
    measure(run, Options(count, words), counts);
  } catch (Crashed) {
    if (counts.rounds == 0) return 2;
    counts.crashed = 1;
  }
  printf("rounds=%u wrong=%u hung=%u crashed=%u\n", counts.rounds, counts.wrong, counts.hung,
         counts.crashed);
}
