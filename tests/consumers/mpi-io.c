// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Each rank writes its number plus one to the named file, in two ways for which
 * MPI-IO takes locks: into every other word, and then at the shared pointer.
 */
#include <mpi.h>

enum { WORDS = 512, ROUNDS = 20, RECORDS = 100 };

int main(int argc, char **argv)
{
	MPI_Datatype word_of_each;
	int rank, size, words[WORDS];
	MPI_Offset stride;
	MPI_File file;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	stride = size * sizeof(int);
	for (int i = 0; i < WORDS; i++)
		words[i] = rank + 1;
	MPI_Type_create_resized(MPI_INT, 0, stride, &word_of_each);
	MPI_Type_commit(&word_of_each);

	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
	MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
		      &file);
	MPI_File_set_view(file, rank * sizeof(int), MPI_INT, word_of_each, "native", MPI_INFO_NULL);
	for (int i = 0; i < ROUNDS; i++) {
		MPI_Barrier(MPI_COMM_WORLD);
		MPI_File_write(file, words, WORDS, MPI_INT, MPI_STATUS_IGNORE);
	}

	MPI_File_set_view(file, stride * WORDS * ROUNDS, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
	for (int i = 0; i < RECORDS; i++)
		MPI_File_write_shared(file, words, 1, MPI_INT, MPI_STATUS_IGNORE);
	MPI_File_close(&file);
	return MPI_Finalize();
}
