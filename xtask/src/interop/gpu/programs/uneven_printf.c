// Lanes print at moments of their own, and only the odd ones have a string to be fetched.
#include <stdio.h>

int main(void) {
  unsigned thread = __nvvm_read_ptx_sreg_tid_x();
  unsigned dice = thread * 2654435761u + __nvvm_read_ptx_sreg_ctaid_x();
  int wrong = 0;
  for (int round = 0; round < 40; ++round) {
    dice = dice * 1664525u + 1013904223u;
    if (dice >> 30)
      for (volatile unsigned delay = dice >> 20 & 255; delay; --delay) continue;
    if (dice >> 29 & 1) wrong |= printf(thread % 2 ? "%s\n" : "even\n", "odd!") != 5;
  }
  return wrong;
}
