// Tells libFuzzer which branches the device code takes. GCC can only call a hook at each one,
// which libFuzzer no longer serves, so the linker sends those calls here.
#include <stdint.h>

// libFuzzer reads and clears this section around each input.
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t counters[1 << 14];

void __wrap___sanitizer_cov_trace_pc(void) {
  // A distance is the same wherever the program is loaded.
  const uintptr_t place = (uintptr_t)__builtin_return_address(0) - (uintptr_t)counters;
  uint8_t* const counter = &counters[place / 4 % sizeof counters];
  *counter += *counter != UINT8_MAX;
}
