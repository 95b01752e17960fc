# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# It keeps a socket for as long as the process lives, so it is never unloaded.

FLAGS := -D_GNU_SOURCE -Wall -Wextra -Werror \
	$(addprefix -isystem ,$(shell mpicc.openmpi --showme:incdirs))

$(O)/mca_pmix_join.so: plug-in.c
	$(CC) $(FLAGS) -O2 -shared -fPIC -z nodelete -s -o $@ $<

tidy:
	clang-tidy --quiet --warnings-as-errors='*' plug-in.c -- $(FLAGS)

.PHONY: tidy
