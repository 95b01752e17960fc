# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What qemu/benchmark-lab puts into the shared folder. It sets O.

MPI := $(shell pkg-config --cflags mpich)
FLAGS := $(MPI:-I%=-isystem %) -Wall -Wextra -Werror -Wno-unused-parameter

$(O)/collectives: collectives.c
	$(CC) $(FLAGS) -O2 -o $@ $< -lmpich

tidy:
	clang-tidy --quiet --warnings-as-errors='*' collectives.c -- $(FLAGS)

.PHONY: tidy
