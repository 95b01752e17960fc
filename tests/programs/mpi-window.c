// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One-sided MPI through both kinds of window, on up to 48 ranks. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Large enough that the port counters stand out from management traffic. */
#define WORDS 32768
#define COUNTER WORDS
#define BYTES ((WORDS + 1) * sizeof(long))
/* By all ranks together; each has a bit in a long. */
#define ADDITIONS 48

static int rank, ranks;
static long buffer[WORDS];

static void require(int holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d: wrong %s\n", rank, what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static long word_from(int writer, int index)
{
	return writer * 1000003L + index;
}

static void check_model(MPI_Win window)
{
	int *model, found;

	MPI_Win_get_attr(window, MPI_WIN_MODEL, &model, &found);
	require(found && (*model == MPI_WIN_UNIFIED || *model == MPI_WIN_SEPARATE), "model");
}

static void check_put_and_get(MPI_Win window, const long *base)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

	for (int i = 0; i < WORDS; i++)
		buffer[i] = word_from(rank, i);
	MPI_Win_fence(0, window);
	MPI_Put(buffer, WORDS, MPI_LONG, next, 0, WORDS, MPI_LONG, window);
	MPI_Win_fence(0, window);
	for (int i = 0; i < WORDS; i++) {
		require(base[i] == word_from(previous, i), "put");
		buffer[i] = -1;
	}

	MPI_Get(buffer, WORDS, MPI_LONG, next, 0, WORDS, MPI_LONG, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	for (int i = 0; i < WORDS; i++)
		require(buffer[i] == word_from(rank, i), "get");
}

static void check_fetch_and_op(MPI_Win window)
{
	long one = 1, old, seen = 0, all_seen, each = MIN(10, ADDITIONS / ranks);

	MPI_Win_lock_all(0, window);
	for (int i = 0; i < each; i++) {
		MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, COUNTER, MPI_SUM, window);
		MPI_Win_flush(0, window);
		seen |= 1L << old;
	}
	MPI_Win_unlock_all(window);
	MPI_Allreduce(&seen, &all_seen, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	require(all_seen == (1L << each * ranks) - 1, "fetch-and-op");
}

static void check(const char *kind, MPI_Win window, long *base)
{
	base[COUNTER] = 0;
	check_model(window);
	check_put_and_get(window, base);
	check_fetch_and_op(window);
	MPI_Win_free(&window);
	if (!rank)
		printf("%s: ok on %d\n", kind, ranks);
}

int main(int argc, char **argv)
{
	static long memory[WORDS + 1];
	MPI_Win window;
	long *base;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	MPI_Win_create(memory, BYTES, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	check("create", window, memory);
	MPI_Win_allocate(BYTES, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
	check("allocate", window, base);

	return MPI_Finalize();
}
