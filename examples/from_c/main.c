/* A rod that is heated evenly and cooled at both ends. Its temperature is a parabola. */
#include <math.h>
#include <stdio.h>

#include "solver.h"

enum { N = 200 };

static int32_t offsets[N + 1], columns[3 * N];
static double values[3 * N], b[N], x[N];

int main(void) {
  int32_t entries = 0;
  for (int32_t i = 0; i < N; i++) {
    for (int32_t j = i > 0 ? i - 1 : 0; j <= i + 1 && j < N; j++) {
      columns[entries] = j;
      values[entries++] = i == j ? 2 : -1;
    }
    offsets[i + 1] = entries;
    b[i] = 2;
  }

  char message[256];
  Matrix a = {N, (size_t)entries, offsets, columns, values};
  int failed = solve_definite(a, b, x, 1e-10, message, sizeof message);
  double error = 0;
  for (int i = 0; i < N; i++) error += fabs(x[i] - (i + 1) * (N - i));
  printf("%s\nthe errors add up to %.1e\n", message, error);

  /* A mistake in the arrays is an error, and no crash. */
  columns[entries - 1] = N;
  int refused = solve_definite(a, b, x, 1e-10, message, sizeof message);
  printf("%s\n", message);
  return failed || !(error < 1e-4) || !refused;
}
