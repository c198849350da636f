// Prints from every thread, and then reads a file and prints it with line numbers.
#include <warpcall/libc.cuh>
#include <warpcall/ring_calls.cuh>

using namespace warpcall;

extern "C" __global__ void hello(ring::Client ring, ports::Client ports, const char* path) {
  libc::printf(ports, "Hello from thread %u of %u\n", thread_id(), thread_count());
  __syncthreads();
  if (thread_id() != 0) return;

  // The ring speaks the language of system calls.
  ring::Io io = ring::Io::for_thread(ring);
  const ring::Result<ring::Stat> stat = io.stat(path).wait();

  // The ports speak that of C's library.
  const libc::File file = stat ? libc::fopen(ports, path, "r") : libc::File{};
  if (!file) {
    libc::fprintf(ports, libc::standard_error(), "hello: cannot read %s\n", path);
    libc::exit(ports, 1);
  }
  libc::printf(ports, "%s has %llu bytes:\n", path, stat.value.size);
  char piece[256];
  u32 lines = 0;
  bool starts_line = true;
  while (libc::fgets(ports, piece, sizeof piece, file)) {
    const Text text(piece);
    if (starts_line) libc::printf(ports, "%6u\t", ++lines);
    libc::fputs(ports, text, libc::standard_output());
    starts_line = text.length != 0 && piece[text.length - 1] == '\n';
  }
  libc::fclose(ports, file);
}
