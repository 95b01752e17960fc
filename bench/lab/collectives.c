// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Print the mean microseconds of a small and of a large MPI collective. */

#include <mpi.h>
#include <stdio.h>

#define SMALL_ROUNDS 500
#define LARGE_ROUNDS 20
#define LARGE_WORDS ((1 << 20) / sizeof(long))

static long sent[LARGE_WORDS], got[LARGE_WORDS];

static void small(int ranks)
{
	MPI_Allreduce(sent, got, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

static void large(int ranks)
{
	int words = (int)LARGE_WORDS / ranks;

	MPI_Alltoall(sent, words, MPI_LONG, got, words, MPI_LONG, MPI_COMM_WORLD);
}

static double microseconds(void (*collective)(int ranks), int ranks, int rounds)
{
	double start;

	/* The first one connects the ranks and registers the buffers. */
	collective(ranks);
	start = MPI_Wtime();
	for (int i = 0; i < rounds; i++)
		collective(ranks);
	return (MPI_Wtime() - start) * 1e6 / rounds;
}

int main(int argc, char **argv)
{
	double allreduce, alltoall;
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	allreduce = microseconds(small, ranks, SMALL_ROUNDS);
	alltoall = microseconds(large, ranks, LARGE_ROUNDS);
	if (!rank)
		printf("allreduce %.1f alltoall %.1f\n", allreduce, alltoall);
	return MPI_Finalize();
}
