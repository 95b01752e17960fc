// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* MPI's collectives on any number of ranks, with every word checked. */

#include <mpi.h>
#include <stdio.h>

#define MAX_RANKS 16
/* For each pair of ranks; above the size that goes without a rendezvous */
#define WORDS 8192

static int rank, ranks;
static long sent[MAX_RANKS * WORDS], got[MAX_RANKS * WORDS];

static long word(int from, int index)
{
	return from * 1000003L + index;
}

static void expect(const char *what, int index, long value)
{
	if (got[index] != value) {
		fprintf(stderr, "rank %d: wrong word %d of %s\n", rank, index, what);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
	got[index] = -1;
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks > MAX_RANKS)
		MPI_Abort(MPI_COMM_WORLD, 2);
	for (int i = 0; i < ranks * WORDS; i++)
		sent[i] = word(rank, i);

	MPI_Bcast(rank == ranks - 1 ? sent : got, WORDS, MPI_LONG, ranks - 1, MPI_COMM_WORLD);
	for (int i = 0; i < WORDS && rank != ranks - 1; i++)
		expect("broadcast", i, word(ranks - 1, i));

	MPI_Allreduce(sent, got, WORDS, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < WORDS; i++)
		expect("allreduce", i, word(ranks * (ranks - 1) / 2, ranks * i));

	MPI_Allgather(sent, WORDS, MPI_LONG, got, WORDS, MPI_LONG, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * WORDS; i++)
		expect("allgather", i, word(i / WORDS, i % WORDS));

	MPI_Alltoall(sent, WORDS, MPI_LONG, got, WORDS, MPI_LONG, MPI_COMM_WORLD);
	for (int i = 0; i < ranks * WORDS; i++)
		expect("alltoall", i, word(i / WORDS, rank * WORDS + i % WORDS));

	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		printf("collectives: ok on %d\n", ranks);
	return MPI_Finalize();
}
