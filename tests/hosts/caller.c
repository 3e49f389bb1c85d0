/* Calls the export of `program` in tests/other_codes/c.rs as its header says, and compares it with plain C. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

#define REQUIRE(test) \
  if (!(test)) return printf("line %d: %s\n", __LINE__, #test), 1

static double input(int field, int x, int y) { return 2 + sin(0.3 * x + 0.7 * y + field); }

static double* poisoned(size_t length) { return memset(aligned_alloc(64, length * sizeof(double)), -1, length * sizeof(double)); }

int main(void) {
  double *u = poisoned(my_code_u_LENGTH), *next = poisoned(my_code_int_2_LENGTH);
  for (int field = 0; field < 2; field++)
    for (int y = -2; y < my_code_CELLS_Y + 2; y++)
      for (int x = -1; x < my_code_CELLS_X + 1; x++) u[my_code_u_at(field, x, y)] = input(field, x, y);

  my_code_arguments arguments = my_code_defaults();
  REQUIRE(arguments.rate_1_s == 0.25);
  arguments.u = u, arguments.int_2 = next + 1, arguments.dt = 0.5, arguments.origin[1] = 100;
  REQUIRE(my_code_run(&arguments, NULL) == 1);
  arguments.int_2 = next;

  char* scratch = memset(malloc(my_code_SCRATCH_BYTES + 1), -1, my_code_SCRATCH_BYTES + 1);
  for (int round = 0; round < 2; round++, arguments.rate_1_s = 3) {
    REQUIRE(my_code_run(&arguments, round ? scratch + 1 : NULL) == 0);
    double sum = 0, highest = 0;
    for (int y = 0; y < my_code_CELLS_Y; y++)
      for (int x = 0; x < my_code_CELLS_X; x++) {
        const double expected = 0.5 * arguments.rate_1_s * (exp(input(0, x + 1, y)) + exp(input(0, x, y - 2))) +
                                input(1, x - 1, y) * (100 + y);
        REQUIRE(fabs(next[my_code_int_2_at(0, x, y)] - expected) < 1e-14 * expected);
        sum += expected, highest = fmax(highest, expected);
      }
    REQUIRE(fabs(arguments.sum - sum) < 1e-13 * sum && fabs(arguments.highest - highest) < 1e-14 * highest);
  }
  size_t written = 0;
  for (size_t n = 0; n < my_code_int_2_LENGTH; n++) written += !isnan(next[n]);
  REQUIRE(written == my_code_CELLS_X * my_code_CELLS_Y);
  return 0;
}
