/* Stands in for the calls that SimGrid 3.32 answers otherwise than the standard says. */
#include <math.h>
#include <simgrid/engine.h>
#include <stdlib.h>

#include "mpi_world.h"

/* SMPI overwrites the whole buffer, however little arrives. */
static int sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int sent_tag, int from, int tag,
                            MPI_Comm comm, MPI_Status *status) {
  int bytes, position = 0;
  PMPI_Type_size(type, &bytes);
  char *packed = malloc((size_t)bytes * count + 1);
  if (bytes && count) PMPI_Pack(buffer, count, type, packed, bytes * count, &position, comm);
  int error = MPI_Sendrecv(packed, position, MPI_BYTE, to, sent_tag, buffer, count, type, from, tag, comm, status);
  return free(packed), error;
}

/* SMPI places each rank in the new grid by its number in the old one. */
static int cart_sub(MPI_Comm comm, const int *remains, MPI_Comm *made) {
  int count = 0, kept = 0, colour = 0, rank;
  PMPI_Cartdim_get(comm, &count), PMPI_Comm_rank(comm, &rank);
  int sizes[count + 1], periods[count + 1], place[count + 1];
  int error = MPI_Cart_get(comm, count, sizes, periods, place);
  for (int i = 0; i < count; i++)
    if (remains[i]) sizes[kept] = sizes[i], periods[kept++] = periods[i];
    else colour = colour * sizes[i] + place[i];
  MPI_Comm part;
  return error ?: MPI_Comm_split(comm, colour, rank, &part) ?: MPI_Cart_create(part, kept, sizes, periods, 0, made);
}

/* SMPI does not pad a structure to the alignment of its members. */
static int create_struct(int count, const int *lengths, const MPI_Aint *places, const MPI_Datatype *types, MPI_Datatype *made) {
  int error = MPI_Type_create_struct(count, lengths, places, types, made);
  MPI_Aint lower, extent, alignment = 1;
  for (int i = 0; !error && i < count; i++) {
    PMPI_Type_get_extent(types[i], &lower, &extent);
    if (types[i] == MPI_UB) return error;
    while (extent && alignment < 8 && extent % (2 * alignment) == 0) alignment *= 2;
  }
  if (error || PMPI_Type_get_extent(*made, &lower, &extent) || extent % alignment == 0) return error;
  return MPI_Type_create_resized(*made, lower, extent + alignment - extent % alignment, made);
}

static int type_size(MPI_Datatype type, int *size) { return MPI_Type_size(type, size) ?: (*size = size_of(type), MPI_SUCCESS); }

/* Real libraries give the support for threads that is asked for. */
static int init_thread(int *count, char ***arguments, int required, int *provided) {
  current->thread_level = required, SUMMARY->calls_from_threads |= required == MPI_THREAD_MULTIPLE;
  int error = MPI_Init_thread(count, arguments, required, provided);
  return *provided = required, error;
}

static int query_thread(int *provided) { return *provided = current->thread_level, MPI_SUCCESS; }

/* The simulated clock stands still while a rank computes, but a loop that waits for it has to end. */
double MPI_Wtime(void) { return fmax(current->clock, simgrid_get_clock()) + (current->looked += 1e-6); }
double mpi_wtime_(void) { return MPI_Wtime(); }

mpi_function *nonblocking(mpi_function *persistent) {
  void *given = persistent;
  return given == MPI_Recv_init ? (void *)MPI_Irecv : given == MPI_Ssend_init ? (void *)MPI_Issend : (void *)MPI_Isend;
}

mpi_function *mended(const struct site *site, mpi_function *function) {
  void *given = function;
  return given == MPI_Sendrecv_replace && site->is_carried ? (void *)sendrecv_replace
       : given == MPI_Init_thread                          ? (void *)init_thread
       : given == MPI_Query_thread                         ? (void *)query_thread
       : given == MPI_Type_size                            ? (void *)type_size
       : given == MPI_Cart_sub                             ? (void *)cart_sub
       : given == MPI_Type_create_struct                   ? (void *)create_struct
                                                           : given;
}

/* SMPI misplaces the second element of several kinds of datatype with gaps, and fills up a short receive. */
int may_be_misplaced(const struct call *call, const struct side *side) {
  if (side->buffer < 0 || (call->site->pattern == BROADCAST && int_at(call, side->length) == 1)) return 0;
  int is_roots = call->site->pattern == (side == &call->site->sent ? SCATTER : GATHER), size, unused, kind;
  MPI_Datatype type = (MPI_Datatype)call->at[side->datatype];
  if ((is_roots && rank_in(call) != int_at(call, call->site->root)) || !type || type == MPI_DATATYPE_NULL) return 0;
  MPI_Aint lower, extent;
  PMPI_Type_get_envelope(type, &unused, &unused, &unused, &kind);
  PMPI_Type_size(type, &size), PMPI_Type_get_extent(type, &lower, &extent);
  return kind != MPI_COMBINER_NAMED && (kind != MPI_COMBINER_CONTIGUOUS || lower || size != extent);
}
