/* The types and functions that all libraries from stencil-compile share.
 * See docs/embedding.md in stencil-mlir. */
#ifndef STENCIL_MLIR_H
#define STENCIL_MLIR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  STENCIL_OK = 0,
  STENCIL_REFUSED = 1, /* The arguments or this CPU do not suit the program. Nothing was written. */
  STENCIL_FAILED = 2   /* Memory ran out, the GPU is missing or failed, or a step has stopped midway. */
} stencil_status;

/* Returns the error message of this thread's last failed call. The text is valid until the thread's next failure. */
const char *stencil_message(void);

/* Fields */

typedef enum {
  STENCIL_BOOL = 1, /* one byte */
  STENCIL_I8,
  STENCIL_I16,
  STENCIL_I32,
  STENCIL_I64,
  STENCIL_F32,
  STENCIL_F64
} stencil_type;

#define STENCIL_MAX_RANK 7

/* One axis of an array: the positions from `start` up to but not including `end`, which lie `stride` elements
 * apart. */
typedef struct {
  int64_t start, end, stride;
} stencil_axis;

/* An array of the caller's, with an axis for each of the field's dimensions, in their order. Extra axes with a
 * single position are ignored, unless stencil_set_blocks applies. Every position must address an element. Fields may
 * share memory. */
typedef struct {
  const void *data; /* The element at the start of every axis. A program writes to it if the field is an output. */
  int32_t type;     /* a stencil_type */
  int32_t rank;
  stencil_axis axes[STENCIL_MAX_RANK];
} stencil_field;

/* Which axis of a dense array is contiguous: the first, or the last. */
typedef enum { STENCIL_FORTRAN_ORDER, STENCIL_C_ORDER } stencil_order;

/* Describes an array without gaps, whose positions count from 0. */
static inline stencil_field stencil_dense(stencil_type type, const void *data, stencil_order order, int rank,
                                          const int64_t *shape) {
  stencil_field field = {data, type, rank, {{0, 0, 0}}};
  int64_t stride = 1;
  for (int step = 0; step < rank && rank <= STENCIL_MAX_RANK; ++step) {
    const int axis = order == STENCIL_C_ORDER ? rank - 1 - step : step;
    field.axes[axis].end = shape[axis];
    field.axes[axis].stride = stride;
    stride *= shape[axis];
  }
  return field;
}

/* Blocks, as in ICON's arrays of (nproma, nlev, nblks). These settings hold for the calling thread. */

/* Says that the `count` positions of the dimension `dim` lie in blocks of `nproma`. A field over that dimension may
 * then have one more axis, which counts the blocks and comes last. Its axis for `dim` runs through one block. The rest
 * of the last block is neither read nor written. An `nproma` of 0 ends the setting. */
stencil_status stencil_set_blocks(const char *dim, int64_t nproma, int64_t count);

/* Says in which order the axes of some blocked fields come. `names` lists their parameters, as in "a, b". `axes` lists
 * nproma, nblks and each other dimension, by its name or as a colon for the next one, as in ":, nproma, nblks". An
 * empty `axes` ends the setting. */
stencil_status stencil_set_axes(const char *names, const char *axes);

/* Tables */

/* A checked copy of a neighbour table, which any threads and libraries may share. */
typedef struct stencil_table stencil_table;

/* Creates a table by copying integers from host memory. `entries` has the axes (row, slot), which both start at 0. Its
 * values count from `first`, which is 0 or 1. A missing neighbour is -1, or `first` - 1. On failure the table is
 * null. */
stencil_status stencil_table_create(stencil_table **table, stencil_field entries, int first);

/* Creates a table from ICON's two arrays, which give each neighbour's index in its block and the number of that block.
 * Both have the axes (nproma, nblks, slot), and their values count from `first`. The first `rows` rows are in use. A
 * missing neighbour has the index -1, or `first` - 1. */
stencil_status stencil_table_create_blocked(stencil_table **table, stencil_field idx, stencil_field blk, int64_t rows,
                                            int first);

/* Frees a table. A null table is ignored. */
void stencil_table_free(stencil_table *table);

/* Several ranks, for libraries that were compiled with --ranks. See docs/mpi.md. */

/* The way in which a grid is divided among the ranks of a communicator. It belongs to the thread that creates it. All
 * ranks must create it, add to it and call programs with it together. If one rank is refused, so are all. */
typedef struct stencil_decomposition stencil_decomposition;

/* Creates a decomposition. `communicator` is the handle that MPI_Comm_c2f returns, and the communicator is duplicated.
 * On failure the decomposition is null. */
stencil_status stencil_decomposition_create(stencil_decomposition **decomposition, int communicator);

/* Declares this rank's `count` cells, edges or vertices by their global numbers, which count from 0. The first `owned`
 * are the rank's own, and the others are its halo. */
stencil_status stencil_add_points(stencil_decomposition *decomposition, const char *dim, const int64_t *numbers,
                                  int64_t count, int64_t owned);

/* Declares that this rank owns the positions from `start` to before `end` along an axis of a structured grid. */
stencil_status stencil_add_block(stencil_decomposition *decomposition, const char *dim, int64_t start, int64_t end);

/* Sets the decomposition that this thread's calls use, until it is freed. */
void stencil_set_decomposition(const stencil_decomposition *decomposition);

/* Frees a decomposition. A null decomposition is ignored. */
void stencil_decomposition_free(stencil_decomposition *decomposition);

/* Recorded steps. See docs/recording.md. */

/* One run of a model, which the NAME_init of a step's library starts. One thread at a time may use it. */
typedef struct stencil_step stencil_step;

/* Something that NAME_init is given in place of what its file holds. `value` points to a stencil_field, a stencil_table
 * or a number of the listed type. A field's array and a table are not copied, and must last as long as the step. */
typedef struct {
  const char *name;
  const void *value;
} stencil_named;

/* A field that a step passes to the host. It has no gaps. If it lies in blocks, a last axis counts those. */
typedef struct {
  const char *name;
  const char *dim; /* the name of its first dimension */
  stencil_field array;
} stencil_host_field;

/* A call that was declared as the host's in Python, with the fields and the numbers among its arguments. */
typedef struct {
  const char *name;
  const stencil_host_field *fields;
  const double *numbers;
  int32_t field_count, number_count;
} stencil_host_call;

/* The caller's function for such calls. Any result but 0 ends the step with STENCIL_FAILED. On a GPU the fields are on
 * the device, and the step has waited for its kernels. */
typedef int stencil_host(const stencil_host_call *call, void *context);

/* Frees a step, with the fields and tables that it has read. A null step is ignored. */
void stencil_step_free(stencil_step *step);

/* Settings, which hold for the calling thread */

/* A function of the caller's that calls `work(job, number)` on up to `threads` threads, numbered from 0, and returns
 * when all those calls have returned. */
typedef void stencil_team(int threads, void (*work)(void *job, int number), void *job);

/* Sets the maximum number of CPU threads. 0 means OMP_NUM_THREADS, or else all cores. `team` supplies the threads; if
 * it is null, the library uses its own. */
void stencil_set_threads(int threads, stencil_team *team);

/* Sets the CUDA stream on which GPU programs queue their work. The stream must stay alive while it is set. Null is the
 * default stream. */
void stencil_set_stream(void *stream);

/* Sets whether GPU programs take fields on the host, which each call copies in and out, instead of on the device. */
void stencil_set_host_fields(int on_host);

/* Waits for the GPU, and reports a fault in any of its work. */
stencil_status stencil_synchronize(void);

#ifdef __cplusplus
}
#endif

#endif
