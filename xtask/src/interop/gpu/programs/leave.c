// One thread ends the process, while another would go on for ever.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  static volatile int never;
  while (__nvvm_read_ptx_sreg_ctaid_x() > 0 && !never) continue;
  puts("leaving");
  if (argc > 1) exit(atoi(argv[1]));
  abort();
}
