/* Checks refusals and the caller's own thread team, with two libraries that share one runtime. Valid as C and C++. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fixed.h"
#include "shift.h"

#define EXPECT(holds) ((holds) ? (void)0 : (void)(printf("%s: %s\n", #holds, stencil_message()), exit(1)))
#define REFUSED(call, reason) EXPECT((call) == STENCIL_REFUSED && strstr(stencil_message(), reason))

enum { COLUMNS = 1000, LEVELS = 50 };
static double a[COLUMNS][LEVELS], out[COLUMNS][LEVELS];
static int lent;

/* A thread team in which only two of the requested threads run, one after the other. */
static void team(int threads, void (*work)(void *, int), void *job) {
  lent = threads;
  work(job, threads - 1);
  work(job, 0);
}

int main(void) {
  const int64_t shape[] = {COLUMNS, LEVELS};
  const stencil_field input = stencil_dense(STENCIL_F64, a, STENCIL_C_ORDER, 2, shape);
  const stencil_field output = stencil_dense(STENCIL_F64, out, STENCIL_C_ORDER, 2, shape);
  for (int i = 0; i < COLUMNS; ++i)
    for (int k = 0; k < LEVELS; ++k) a[i][k] = i * 100 + k;

  stencil_field wrong = input;
  wrong.type = STENCIL_F32;
  REFUSED(shift_run(wrong, output, 2, 1, 9, 0, 1), "argument `a` must have type f64, not f32");
  wrong = input;
  wrong.data = NULL;
  REFUSED(shift_run(wrong, output, 2, 1, 9, 0, 1), "argument `a` has no data");
  wrong.rank = 8;
  REFUSED(shift_run(wrong, output, 2, 1, 9, 0, 1), "argument `a` has the rank 8");
  memset(&wrong, 0, sizeof wrong);
  REFUSED(shift_run(input, wrong, 2, 1, 9, 0, 1), "argument `out` has the type 0");
  wrong = output;
  wrong.axes[0].stride = 0;
  REFUSED(shift_run(input, wrong, 2, 1, 9, 0, 1), "make its elements overlap");
  REFUSED(shift_run(input, output, 2, 1, INT64_MAX, 0, 1), "2^40");
  REFUSED(fixed_run(input, output, 2, 1, 9, 0, 1), "argument `k_end` is static, and the program was compiled for 50");
  EXPECT(out[1][0] == 0);

  stencil_table *table;
  REFUSED(stencil_table_create(&table, input, 0), "argument `entries` must hold integers, not f64");
  EXPECT(table == NULL);
  stencil_table_free(table);

  const int32_t idx[] = {0, 1, -1, 0}, blk[] = {1, 0, 0, 0};
  const int64_t two_blocks[] = {2, 2, 1};
  const stencil_field indices = stencil_dense(STENCIL_I32, idx, STENCIL_FORTRAN_ORDER, 3, two_blocks);
  const stencil_field numbers = stencil_dense(STENCIL_I32, blk, STENCIL_FORTRAN_ORDER, 3, two_blocks);
  REFUSED(stencil_table_create_blocked(&table, indices, input, 3, 0), "`blk` must have 3 dimensions");
  EXPECT(stencil_table_create_blocked(&table, indices, numbers, 3, 0) == STENCIL_OK);
  stencil_table_free(table);

  /* In C's order, `a` is also 100 blocks of 10 columns. Read as (block, level, column), its elements lie elsewhere. */
  const int64_t blocked_shape[] = {COLUMNS / 10, LEVELS, 10};
  EXPECT(stencil_set_blocks("I", 10, COLUMNS) == STENCIL_OK && stencil_set_axes("a", "nblks, K, nproma") == STENCIL_OK);
  const stencil_field blocked = stencil_dense(STENCIL_F64, a, STENCIL_C_ORDER, 3, blocked_shape);
  EXPECT(shift_run(blocked, output, 2, 10, 11, 1, 2) == STENCIL_OK);
  EXPECT(out[10][1] == 2 * a[0][19] + a[10][11]);
  REFUSED(stencil_set_blocks(NULL, 8, 8), "argument `dim` is null");
  EXPECT(stencil_set_blocks("I", 0, 0) == STENCIL_OK);
  REFUSED(shift_run(blocked, output, 2, 10, 11, 1, 2), "for blocks, call stencil_set_blocks first");

  stencil_set_threads(3, team);
  EXPECT(shift_run(input, output, 2, 1, COLUMNS / 2, 0, LEVELS) == STENCIL_OK && lent == 3);
  lent = 0;
  EXPECT(fixed_run(input, output, 2, COLUMNS / 2, COLUMNS - 1, 0, LEVELS) == STENCIL_OK && lent == 3);
  for (int i = 1; i < COLUMNS - 1; ++i)
    for (int k = 0; k < LEVELS; ++k) EXPECT(out[i][k] == 2 * a[i - 1][k] + a[i + 1][k]);
  puts("all passed");
  return 0;
}
