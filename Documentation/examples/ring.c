// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Passes a mebibyte from each MPI rank to the next, and checks it. */
#include <mpi.h>
#include <stdio.h>

#define COUNT (1024 * 1024 / sizeof(int))

int main(int argc, char **argv)
{
	static int out[COUNT], in[COUNT];
	char host[MPI_MAX_PROCESSOR_NAME];
	int rank, size, previous, length;
	size_t i;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Get_processor_name(host, &length);
	previous = (rank + size - 1) % size;

	for (i = 0; i < COUNT; i++)
		out[i] = rank + i;
	MPI_Sendrecv(out, COUNT, MPI_INT, (rank + 1) % size, 0, in, COUNT, MPI_INT, previous, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (i = 0; i < COUNT; i++)
		if (in[i] != (int)(previous + i))
			MPI_Abort(MPI_COMM_WORLD, 1);

	printf("rank %d on %s received 1 MiB from rank %d\n", rank, host, previous);
	MPI_Finalize();
	return 0;
}
