# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What qemu/benchmark puts into QEMU and the guests. It sets O, KDIR and QEMU.

CFLAGS ?= -O2 -g
FLAGS := -Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers
MODULE := /tmp/bench-module

all: $(O)/meter.so $(O)/resources $(O)/verbs $(O)/datapath.ko

$(O)/meter.so: meter.c marks.h
	$(CC) $(FLAGS) $(CFLAGS) -shared -fPIC -isystem $(QEMU)/include/qemu \
		$$(pkg-config --cflags glib-2.0) -o $@ $<

$(O)/%: %.c marks.h program.h
	$(CC) $(FLAGS) $(CFLAGS) -o $@ $< -libverbs

$(O)/datapath.ko: datapath.c marks.h
	install -D -t $(MODULE) $^
	echo 'obj-m := datapath.o' >$(MODULE)/Kbuild
	env -u MAKEFLAGS -u O make -C $(KDIR) M=$(MODULE) W=1 C=1 KCFLAGS=-Werror
	strip --strip-debug -o $@ $(MODULE)/datapath.ko

tidy:
	clang-tidy --quiet --warnings-as-errors='*' resources.c verbs.c -- $(FLAGS)

.PHONY: all tidy
