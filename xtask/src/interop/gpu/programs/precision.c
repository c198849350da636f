// With a precision, C lets the array of a %s have no NUL.
#include <stdio.h>

char letters[3] = {'a', 'b', 'c'};

int main(void) { return printf("%.3s\n", letters) != 4; }
