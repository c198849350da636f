// Asking for the position should give it, and leave it.
#include <stdio.h>

int main(void) {
  FILE *file = fopen("digits.txt", "w+");
  fputs("0123456789", file);
  fseek(file, 2, SEEK_SET);
  char read[2];
  fread(read, 1, sizeof read, file);
  long position = ftell(file);
  printf("after 4 bytes, ftell gives %ld\n", position);
  return position != 4;
}
