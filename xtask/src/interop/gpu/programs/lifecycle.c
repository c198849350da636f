// All that a loader does for a program, in the order in which it must happen.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor(300))) static void second(void) { puts("second constructor"); }
__attribute__((constructor(200))) static void first(void) { puts("first constructor"); }
__attribute__((destructor(200))) static void last(void) { puts("last destructor"); }
__attribute__((destructor(300))) static void earlier(void) { puts("first destructor"); }
static void at_exit(void) { puts("atexit"); }

int main(int argc, char **argv, char **envp) {
  atexit(at_exit);
  for (int index = 1; index < argc; ++index) printf("argument %d is [%s]\n", index, argv[index]);
  for (char **setting = envp; *setting; ++setting)
    if (strcmp(*setting, "GERMANY=Berlin") == 0) puts(*setting);

  enum { LINE_BYTES = 1 << 20 };
  char *line = malloc(LINE_BYTES);
  FILE *file = fopen("note.txt", "w+");
  if (!line || !file) return 100;
  fprintf(file, "%s %.2f\n", "kept", 0.5);
  fseek(file, 0, SEEK_SET);
  fputs(fgets(line, LINE_BYTES, file), stdout);
  fclose(file);
  free(line);
  return atoi(argv[1]);
}
