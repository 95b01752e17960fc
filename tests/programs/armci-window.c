// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The same through ARMCI-MPI; ARMCI_USE_WIN_ALLOCATE picks the kind of window. */

#include <armci.h>
#include <mpi.h>
#include <stdio.h>

#define WORDS 32768
#define BYTES (WORDS * sizeof(long))
#define MAX_RANKS 2

int main(int argc, char **argv)
{
	static long buffer[WORDS];
	long *bases[MAX_RANKS], old, sum;
	int rank, ranks, next, wrong = 0;

	MPI_Init(&argc, &argv);
	ARMCI_Init();
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks > MAX_RANKS || ARMCI_Malloc((void **)bases, BYTES))
		MPI_Abort(MPI_COMM_WORLD, 1);
	next = (rank + 1) % ranks;

	for (int i = 0; i < WORDS; i++)
		buffer[i] = i + 1;
	ARMCI_Put(buffer, bases[next], BYTES, next);
	ARMCI_Barrier();
	for (int i = 0; i < WORDS; i++)
		buffer[i] = 0;
	ARMCI_Get(bases[next], buffer, BYTES, next);
	for (int i = 0; i < WORDS; i++)
		wrong |= buffer[i] != i + 1;
	ARMCI_Barrier();

	/* The word starts at 1, so the ranks fetch 1 and 2. */
	ARMCI_Rmw(ARMCI_FETCH_AND_ADD_LONG, &old, bases[0], 1, 0);
	MPI_Allreduce(&old, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (wrong || sum != ranks * (ranks + 1) / 2)
		MPI_Abort(MPI_COMM_WORLD, 1);
	if (!rank)
		printf("armci: ok on %d\n", ranks);

	ARMCI_Free(bases[rank]);
	ARMCI_Finalize();
	return MPI_Finalize();
}
