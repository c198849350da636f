// grep -rFnaH. The first launch walks the folder and asks for a second, in which each warp takes
// one file at a time.
#include <warpcall/libc.cuh>
#include <warpcall/lz4_reader.cuh>

using namespace warpcall;

constexpr u32 BLOCK_BYTES = 8192;
constexpr u32 READ_BYTES = ring::TABLE_ENTRIES * BLOCK_BYTES;
constexpr u32 OUTPUT_BYTES = 16384;
constexpr u32 NAMES_BYTES = 64 << 20;
constexpr u32 FILES_MAX = 1 << 21;
constexpr u32 ALL_LANES = ~0u;
constexpr int FOUND = 0, NOT_FOUND = 1, TROUBLE = 2;

// Every path under the folder, as LS gives them, and those of them that are regular files.
__device__ u8 names[NAMES_BYTES];
__device__ Text files[FILES_MAX];
__device__ u32 file_count;
// The next file to take, and the one whose lines are being printed.
__device__ u32 next_file;
__device__ u32 printing_file;
__device__ bool found, in_trouble;
// The file that standard output goes to, which would grow for as long as it was searched.
__device__ u64 output_device, output_inode;

__device__ int exit_code() { return in_trouble ? TROUBLE : found ? FOUND : NOT_FOUND; }

__device__ void complain(const ports::Client& ports, Text path, const char* problem) {
  libc::fprintf(ports, libc::standard_error(), "grep: %s: %s\n", path, problem);
  in_trouble = true;
}

// Adds a folder's entries to the names, which are the walk's queue.
__device__ void enqueue(ring::Io& io, const ports::Client& ports, Text folder, u32& used) {
  for (u64 listed = 0;;) {
    const u32 room = min(NAMES_BYTES - used, io.down_capacity());
    const ring::Result<ring::Listing> page = io.ls(folder, listed, names + used, room).wait();
    if (!page) return complain(ports, folder, "cannot be listed");
    used += page.value.bytes;
    listed += page.value.entries;
    if (listed >= page.value.total) return;
    if (page.value.entries == 0) return complain(ports, folder, "there are too many names");
  }
}

__device__ void visit(ring::Io& io, const ports::Client& ports, Text path, ring::Links links,
                      u32& used) {
  const ring::Result<ring::Stat> stat = io.stat(path, links).wait();
  if (!stat) return complain(ports, path, "cannot be read");
  if (stat.value.is_folder()) return enqueue(io, ports, path, used);
  if (!stat.value.is_file()) return;
  if (stat.value.device == static_cast<u32>(output_device) && stat.value.inode == output_inode) {
    return complain(ports, path, "it is the output too");
  }
  if (file_count == FILES_MAX) return complain(ports, path, "there are too many files");
  files[file_count++] = path;
}

// One thread. As grep -r does, it follows a link only if that is the root.
__device__ void list(const ring::Client& ring, const ports::Client& ports, const char* root) {
  ring::Io io(ring, 0, 1);
  u32 used = 0;
  visit(io, ports, root, ring::Links::FOLLOW, used);
  for (ring::Listing::Iterator entry{names}; entry.at < names + used; ++entry) {
    visit(io, ports, *entry, ring::Links::DO_NOT_FOLLOW, used);
  }
  if (file_count == 0) return ring.set_exit_code(exit_code());
  ring.set_rerun(ring::Rerun::NOW);
}

// A warp's output. Files print in the order of the list, so the output is the same on every run.
struct Printer {
  ring::Io& io;
  u8* buffer;
  u32 file;
  u32 used = 0;

  __device__ void put(const void* bytes, u32 count) {
    for (u32 done = 0; done < count;) {
      if (used == OUTPUT_BYTES) flush();
      const u32 part = min(count - done, OUTPUT_BYTES - used);
      const u8* const source = static_cast<const u8*>(bytes) + done;
      for (u32 at = lane_id(); at < part; at += WARP_LANES) buffer[used + at] = source[at];
      used += part;
      done += part;
    }
  }

  __device__ void put_line(u64 number, const u8* line, u32 length) {
    char label[22];
    char* start = label + sizeof label;
    *--start = ':';
    for (; number != 0; number /= 10) *--start = '0' + number % 10;
    *--start = ':';
    put(files[file].bytes, files[file].length);
    put(start, label + sizeof label - start);
    put(line, length);
    put("\n", 1);
  }

  // Files are taken in order, so the one that this waits for already has a warp.
  __device__ void flush() {
    Group::warp().once([&] {
      const volatile u32& turn = printing_file;
      for (Backoff backoff(io.client().stop); turn != file;) {
        if (!backoff.pause()) end_thread();
      }
      // It pairs with the fence before the turn was passed on.
      __threadfence();
      if (used == 0) return true;
      // Nobody reads on if the output is closed.
      if (io.write(ring::standard_output(), 0, buffer, used).wait().value != used) io.exit(TROUBLE);
      return found = true;
    });
    used = 0;
  }
};

// Finds the matching lines of one file, in a window that starts at the start of a line.
struct Scanner {
  Text pattern;
  Printer& printer;
  u64 line_number = 1;
  u32 line_start = 0;
  u32 scanned = 0;
  bool line_matches = false;

  // Looking back needs no byte that has yet to arrive.
  __device__ bool match_ends_at(const u8* window, u32 at) const {
    if (at + 1 < pattern.length) return false;
    const u8* const start = window + (at + 1 - pattern.length);
    for (u32 index = 0; index < pattern.length; index++) {
      if (start[index] != static_cast<u8>(pattern.bytes[index])) return false;
    }
    return true;
  }

  __device__ void end_line(const u8* window, u32 end) {
    if (line_matches) printer.put_line(line_number, window + line_start, end - line_start);
    line_number++;
    line_start = end + 1;
    line_matches = false;
  }

  __device__ void scan(const u8* window, u32 end) {
    for (; scanned < end; scanned = min(scanned + WARP_LANES, end)) {
      const u32 at = scanned + lane_id();
      u32 newlines = __ballot_sync(ALL_LANES, at < end && window[at] == '\n');
      u32 matches = __ballot_sync(ALL_LANES, at < end && match_ends_at(window, at));
      for (; newlines != 0; newlines &= newlines - 1) {
        const u32 through_newline = newlines ^ (newlines - 1);
        line_matches |= (matches & through_newline) != 0;
        matches &= ~through_newline;
        end_line(window, scanned + __ffs(newlines) - 1);
      }
      line_matches |= matches != 0;
    }
  }
};

// Device memory that a warp decodes into. It grows for a line that is longer than it.
struct Window {
  const ports::Client& ports;
  u8* bytes = nullptr;
  u32 capacity = 0;

  __device__ u8* allocate(u32 count) const {
    return static_cast<u8*>(Group::warp().once([&] { return libc::malloc(ports, count); }));
  }

  __device__ bool has_grown() const { return capacity > 2 * READ_BYTES; }
  __device__ bool fits(u32 length) const { return u64{length} + READ_BYTES <= capacity; }

  __device__ void release() {
    __syncwarp();
    if (lane_id() == 0) libc::free(ports, bytes);
    bytes = nullptr;
    capacity = 0;
  }

  // Moves the unfinished line to the front, with room for a read after it.
  __device__ bool keep(u32 start, u32 length) {
    u8* target = bytes;
    if (!fits(length)) {
      if (length > 1u << 30) return false;
      target = allocate(2 * (length + READ_BYTES));
      if (target == nullptr) return false;
      capacity = 2 * (length + READ_BYTES);
    }
    for (u32 done = 0; done < length && target != bytes + start; done += WARP_LANES) {
      const u32 at = done + lane_id();
      const u8 byte = at < length ? bytes[start + at] : 0;
      // The two ranges may overlap, so all lanes read before any writes.
      __syncwarp();
      if (at < length) target[at] = byte;
    }
    __syncwarp();
    if (target != bytes && bytes != nullptr && lane_id() == 0) libc::free(ports, bytes);
    bytes = target;
    return true;
  }
};

// Returns what went wrong, or null.
__device__ const char* search_file(ring::Io& io, Window& window, Scanner scanner, Text path) {
  for (i64 offset = 0;; offset += READ_BYTES) {
    const u32 kept = scanner.scanned - scanner.line_start;
    // Only the warp whose turn it is to print grows its window, so that it has the heap to itself.
    if (kept != 0 && !window.fits(kept)) scanner.printer.flush();
    if (!window.keep(scanner.line_start, kept)) return "the heap has no room for a line";
    scanner.line_start = 0;
    scanner.scanned = kept;

    lz4::Reader reader(Group::warp(), io, path, offset, window.bytes + kept, READ_BYTES,
                       ring::lz4_block_stream(BLOCK_BYTES));
    while (reader.advance()) scanner.scan(window.bytes, kept + reader.ready());
    const ring::Result<u32> got = reader.finish();
    if (!got) return "cannot be read";
    if (got.value < READ_BYTES) break;
  }
  // The last line may have no newline.
  scanner.end_line(window.bytes, scanner.scanned);
  return nullptr;
}

__device__ void search(const ring::Client& ring, const ports::Client& ports, const char* pattern) {
  __shared__ alignas(8) u8 output[OUTPUT_BYTES];
  const Group warp = Group::warp();
  ring::Io io = ring::Io::for_warp(ring);
  Window window{ports};
  for (;;) {
    const u32 file = warp.once([] { return atomicAdd(&next_file, 1); });
    if (file >= file_count) return;
    Printer printer{io, output, file};
    const char* const problem = search_file(io, window, {pattern, printer}, files[file]);
    if (window.has_grown()) window.release();
    printer.flush();
    if (!warp.leads()) continue;
    if (problem != nullptr) complain(ports, files[file], problem);
    if (file + 1 == file_count) ring.set_exit_code(exit_code());
    // The next file's warp must see `found` and `in_trouble`.
    __threadfence();
    atomicAdd(&printing_file, 1);
  }
}

// Blocks of one warp, each of which needs 1 MiB of the ring's down heap and 2 MiB of the device
// heap. `device` and `inode` name the file that standard output goes to, or are 0.
extern "C" __global__ void __launch_bounds__(WARP_LANES)
    grep(ring::Client ring, ports::Client ports, const char* pattern, const char* root, u64 device,
         u64 inode) {
  if (ring.runs() != 0) return search(ring, ports, pattern);
  if (thread_id() != 0) return;
  output_device = device;
  output_inode = inode;
  list(ring, ports, root);
}
