# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Static, so that one build serves every guest and starts without a loader.

FLAGS := -D_GNU_SOURCE -Wall -Wextra -Werror

$(O)/guest-agent: guest-agent.c
	$(CC) $(FLAGS) -O2 -static -s -o $@ $<

tidy:
	clang-tidy --quiet --warnings-as-errors='*' guest-agent.c -- $(FLAGS)

.PHONY: tidy
