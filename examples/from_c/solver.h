#ifndef SOLVER_H
#define SOLVER_H

#include <stddef.h>
#include <stdint.h>

/* A square matrix in compressed rows that count from zero. Each row's columns rise. */
typedef struct {
  size_t rows, entries;
  const int32_t *offsets, *columns;
  const double *values;
} Matrix;

/* Solves A x = b for a symmetric, positive definite A, from the x that is given.
   Returns 0 or 1, and leaves the report or the error in message, which has room for so many bytes. */
int solve_definite(Matrix a, const double *b, double *x, double rtol, char *message, size_t room);

#endif
