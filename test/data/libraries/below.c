/* Calls below.mlir on fields that have no halo, and prints each result. */
#include <stdio.h>
#include <string.h>
#include "below.h"

enum { COLUMNS = 2, LEVELS = 3 };
#define FIELD(array, type) ((stencil_field){array, type, 2, {{0, COLUMNS, 1}, {0, LEVELS, COLUMNS}}})

static void call(int32_t *mask, int step) {
    double a[] = {1, 2, 3, 4, 5, 6}, out[] = {9, 9, 9, 9, 9, 9};
    if (below_run(FIELD(a, STENCIL_F64), FIELD(mask, STENCIL_I32), FIELD(out, STENCIL_F64), step, COLUMNS, LEVELS))
        puts(stencil_message());
    for (int at = 0; at < COLUMNS * LEVELS; at++) printf("%g%c", out[at], at + 1 < COLUMNS * LEVELS ? ' ' : '\n');

    /* The same values in blocks of one column must give the same result. */
    double blocks[] = {1, 3, 5, 2, 4, 6}, again[] = {9, 9, 9, 9, 9, 9};
    stencil_field blocked = stencil_dense(STENCIL_F64, blocks, STENCIL_FORTRAN_ORDER, 3, (int64_t[]){1, LEVELS, COLUMNS});
    stencil_set_blocks("I", 1, COLUMNS);
    below_run(blocked, FIELD(mask, STENCIL_I32), FIELD(again, STENCIL_F64), step, COLUMNS, LEVELS);
    if (memcmp(again, out, sizeof out)) puts("blocks give another result");
}

int main(void) {
    stencil_set_host_fields(1);
    call((int32_t[]){1, 1, 0, 1, 0, 0}, 0);
    call((int32_t[]){1, 0, 1, 0, 0, 0}, 1);
    call((int32_t[]){1, 1, 1, 1, 0, 1}, 0);
}
