# SPDX-License-Identifier: GPL-2.0-or-later
# QEMU names a configured QEMU tree, whose headers the model's code needs.

QEMU ?= /in/qemu/qemu
CFLAGS ?= -O2
GLIB := $(shell pkg-config --cflags glib-2.0)
FLAGS := -D_GNU_SOURCE -I../model -isystem $(QEMU)/include -isystem $(QEMU)/build \
	 $(GLIB:-I%=-isystem %) -Wall -Werror
SOURCES := $(wildcard *.c)
SHARED := $(wildcard ../model/packet/*.c ../model/management/*.c)

$(O)/fabric: $(SOURCES) $(SHARED) $(wildcard *.h ../model/*/*.h)
	$(CC) $(FLAGS) $(CFLAGS) -o $@ $(SOURCES) $(SHARED) -lglib-2.0

tidy:
	clang-tidy --quiet --warnings-as-errors='*' $(SOURCES) -- $(FLAGS)

.PHONY: tidy
