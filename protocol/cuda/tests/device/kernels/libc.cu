// Every call of libc.cuh.

KERNEL(libc_streams) {
  const Own first(".first"), second(".second");
  char text[200];
  CHECK(!libc::fopen(ports, first.text(), "r"));
  const libc::File file = libc::fopen(ports, first.text(), "w+");
  CHECK(file);

  // The lanes' streams differ in length, on both sides of a packet's end.
  const u32 length = 40 + thread_id() % 100;
  for (u32 at = 0; at < length; at++) text[at] = 'a' + at % 26;
  CHECK(libc::fwrite(ports, text, length, file) == length);
  CHECK(libc::fputc(ports, '\n', file) == '\n' && libc::fputs(ports, "end", file) == 0);
  CHECK(libc::fflush(ports, file) == 0 && libc::fflush(ports) == 0);
  CHECK(libc::ftell(ports, file) == length + 4);

  CHECK(libc::fseek(ports, file, 1, libc::Whence::START) == 0);
  CHECK(libc::fgets(ports, text, sizeof text, file) == text);
  CHECK(Text(text).length == length && text[0] == 'b' && text[length - 1] == '\n');
  CHECK(libc::fgetc(ports, file) == 'e' && libc::ungetc(ports, 'E', file) == 'E');
  CHECK(!libc::feof(ports, file));
  CHECK(libc::fread(ports, text, sizeof text, file) == 3 && same({text, 3}, "End"));
  CHECK(libc::feof(ports, file) && !libc::ferror(ports, file));
  CHECK(!libc::fgets(ports, text, sizeof text, file));
  libc::clearerr(ports, file);
  CHECK(!libc::feof(ports, file));
  CHECK(libc::fseek(ports, file, -2, libc::Whence::END) == 0);
  CHECK(libc::fseek(ports, file, 1, libc::Whence::CURRENT) == 0 && libc::fgetc(ports, file) == 'd');
  CHECK(libc::fgetc(ports, file) == libc::END_OF_FILE);
  CHECK(libc::fclose(ports, file) == 0 && libc::fclose(ports, file) == -1);

  const libc::File input = libc::fopen(ports, first.text(), "r");
  CHECK(libc::fputs(ports, "no", input) == libc::END_OF_FILE && libc::ferror(ports, input));
  CHECK(libc::fclose(ports, input) == 0);

  libc::noop(ports);
  const bool renames = ports.release >= 20;
  CHECK(libc::rename(ports, first.text(), second.text()) == (renames ? 0 : -1));
  CHECK(libc::remove(ports, renames ? first.text() : second.text()) == -1);
  CHECK(libc::remove(ports, renames ? second.text() : first.text()) == 0);
}

KERNEL(libc_standard_streams) {
  char line[16];
  CHECK(libc::fgets(ports, line, sizeof line, libc::standard_input()));
  CHECK(libc::fputs(ports, line, libc::standard_error()) == 0);
  CHECK(libc::fputs(ports, "out, ", libc::standard_output()) == 0);
  CHECK(libc::puts(ports, {"and a line, cut", 10}) == 0);
  CHECK(libc::system(ports, "exit 4") == (ports.release >= 20 ? 4 << 8 : -1));
}

// Lanes that are together have different formats and numbers of strings, and others diverge.
template <libc::Packing PACKING>
__device__ int print_line(const ports::Client& ports, libc::File file) {
  const u32 id = thread_id();
  const Own own("own");
  const char* const formats[] = {"%u %s %.1f %s %lld\n", "%u %s %e\n", "%u\n"};
  if (id % 5 == 4) {
    return libc::fprintf<PACKING>(ports, file, "%u %c%hhd %#lx\n", id, 'c', 257, ~0ull);
  }
  return libc::fprintf<PACKING>(ports, file, formats[id % 3], id, own.text(), 0.5f, "two", -5ll);
}

// `data` gets each thread's count of characters.
KERNEL(libc_printf) {
  const libc::File files[] = {libc::standard_output(), libc::standard_error(),
                              libc::fopen(ports, "printed", "a")};
  for (libc::File file : files) {
    data[thread_id()] = print_line<libc::Packing::ALIGNED>(ports, file);
    CHECK(print_line<libc::Packing::PACKED>(ports, file) == data[thread_id()]);
  }
  CHECK(libc::fclose(ports, files[2]) == 0);
}

KERNEL(libc_printf_mismatches) {
  const char* const no_nul = reinterpret_cast<const char*>(fenced(data, 3));
  libc::printf(ports, "plain %%\n");
  libc::printf(ports, "%d %ld %lu %d %.1f %d\n", 1ll << 32 | 1, -2, 3u, 4.9, 5, true);
  libc::printf(ports, "%s %s %s %p|\n", 12345, nullptr, "", reinterpret_cast<int*>(0xab0));
  libc::printf(ports, "%.3s %.*s %5.1s %*d\n", no_nul, 2ll, no_nul, no_nul, -3, 7);
  libc::printf(ports, "%y %1$d %w32d %w64d %ls %n%d\n", 1, 2, "wide", data, 3);
  libc::printf(ports, "%d %d %s\n", 1);
  libc::printf(ports, "%d\n", 1, "surplus");
  libc::printf(ports, "%s %s %.2s\n", Text(no_nul, 1), Text(no_nul, 3), data);
  CHECK(libc::printf(ports, "%2147483648d", 1) == -1);
}

// Function 7 sums its bytes.
KERNEL(libc_host_calls) {
  u8 bytes[100];
  const u32 count = thread_id() % 100;
  for (u8& byte : bytes) byte = 3;
  CHECK(libc::host_call(ports, 7, bytes, count) == 3 * count);
  CHECK(libc::host_call(ports, 8, bytes, count) == ~0ull);
  const u64 offloaded = libc::offload_host_call(ports, 7, bytes, count);
  CHECK(offloaded == (ports.release >= 20 ? 3 * count : ~0ull));
}

// The kernel stays resident while it allocates far more than the heap holds at once.
KERNEL(libc_heap) {
  CHECK(libc::malloc(ports, 1ull << 40) == nullptr);
  for (u32 round = 0; round < 200; round++) {
    const u32 words = 256 + (thread_id() * 37 + round * 101) % 768;
    u32* const memory = static_cast<u32*>(libc::malloc(ports, 4 * words));
    CHECK(memory != nullptr && reinterpret_cast<u64>(memory) % 16 == 0);
    for (u32 at = 0; at < words; at++) memory[at] = thread_id();
    // Another thread that was given the same memory would write to it meanwhile.
    libc::fflush(ports);
    for (u32 at = 0; at < words; at++) CHECK(memory[at] == thread_id());
    libc::free(ports, memory);
  }
}

// One thread exits, or aborts if `data` says so, while the others never stop calling.
KERNEL(libc_exit) {
  if (thread_id() % 2 == 1) {
    while (libc::fflush(ports) == 0) {
    }
  } else if (thread_id() != 0) {
    // No bare port sends once the stop is there.
    while (detail::load_relaxed_system(ports.stop) == 0) __nanosleep(1000);
    ports::Port::open(ports, ports.libc_opcode(0)).send({});
  } else if (libc::puts(ports, "last words"); data[0] != 0) {
    libc::abort(ports);
  } else {
    libc::exit(ports, -3);
  }
  CHECK(!"a thread went on after the program's end");
}
