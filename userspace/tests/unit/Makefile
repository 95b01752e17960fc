# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The provider's unit tests. They need no device and no libibverbs.
#
#   make check [RUN=emulator] [TESTS=names]   with the stack and heap poisoned
#   make memcheck                             under valgrind instead

TOP := ../../..
O ?= $(TOP)/build/unit
PRODUCTS := unit-tests memcheck

# Uninitialised variables start as FAKE_POISON, which the fake kernel refuses.
POISON ?= -ftrivial-auto-var-init=pattern
LOCAL_FLAGS := -Wno-unused-parameter -DFAKE_AUDITS=1 -include $(TOP)/userspace/provider/compat/helpers.h

all: $(O)/unit-tests

include $(TOP)/userspace/provider/rules.mk

COMPILE += $(POISON)

$(O)/%.o: %.c $(GENERATED) $(O)/settings.id
	$(COMPILE) $(OUR_FLAGS) $(LOCAL_FLAGS)

$(O)/unit-tests: $(patsubst %.c,$(O)/%.o,$(wildcard *.c)) $(PROVIDER_OBJECTS) $(O)/mmio.o
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^

.PHONY: check memcheck
check: $(O)/unit-tests
	$(RUN) $< $(TESTS)

memcheck:
	$(MAKE) check O=$(O)/memcheck POISON=-DFAKE_MEMCHECK \
		RUN='valgrind -q --error-exitcode=1 --leak-check=full --fair-sched=yes'
