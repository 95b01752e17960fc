# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Static, so that it starts quickly, and runs on a disk of another release or word size.

FLAGS := -D_GNU_SOURCE -Wall -Wextra -Werror

$(O)/guest-agent: guest-agent.c
	$(CC) $(FLAGS) -O2 -static -s -o $@ $<

tidy:
	clang-tidy --quiet --warnings-as-errors='*' guest-agent.c -- $(FLAGS)

.PHONY: tidy
