# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Static, so that it starts quickly, and runs on a disk of another release or word size.

FLAGS := -D_GNU_SOURCE -I../share -Wall -Wextra -Werror
SOURCES := buffer.c guest-agent.c inbox.c lock-waits.c wake.c

$(O)/guest-agent: $(SOURCES)
	$(CC) $(FLAGS) -O2 -static -s -o $@ $^

tidy:
	clang-tidy --quiet --warnings-as-errors='*' $(SOURCES) -- $(FLAGS)

.PHONY: tidy
