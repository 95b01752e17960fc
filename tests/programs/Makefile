# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Programs that only the scenarios run.

O ?= ../../build/scenario-programs
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
MPI := $(shell pkg-config --cflags mpich)
TOOLS := ../../userspace/tools
FLAGS := -D_GNU_SOURCE -I$(TOOLS) $(MPI:-I%=-isystem %) \
	 -Wall -Wextra -Werror -Wno-missing-field-initializers
SOURCES := $(wildcard *.c)
RAW_SOURCES := $(wildcard raw-uverbs/*.c)
EDGE_SOURCES := $(wildcard verb-edges/*.c)
IO_SOURCES := $(wildcard checked-io/*.c)
PROGRAMS := $(SOURCES:%.c=$(O)/%) $(O)/raw-uverbs $(O)/verb-edges $(O)/checked-io
RAW_FLAGS := $(FLAGS) -Wno-unused-parameter

all: $(PROGRAMS)

ON_COMMON := $(addprefix $(O)/,busy-user cq-waiter event-maker \
	flood outlive-card tcp-stream)
$(ON_COMMON): $(wildcard $(TOOLS)/common/*.c) $(TOOLS)/wire/tcp.c
$(ON_COMMON): LDLIBS := -libverbs
$(O)/directed-trap $(O)/sa-table: LDLIBS := -libmad -libumad
$(O)/mad-pipe: $(TOOLS)/common/check.c
$(O)/mad-pipe: LDLIBS := -libumad
$(O)/trace-workload: $(wildcard $(TOOLS)/common/*.c) \
	$(addprefix $(TOOLS)/conformance/,end.c rig.c work.c)
$(O)/trace-workload: LDLIBS := -libverbs -libmad
$(O)/mpi-collectives $(O)/mpi-window: LDLIBS := -lmpich
$(O)/armci-window: LDLIBS := -larmci-mpich -lmpich -lm

$(O)/%: %.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -o $@ $^ $(LDLIBS)

$(O)/raw-uverbs: $(RAW_SOURCES) $(wildcard *.h raw-uverbs/*.h)
	@mkdir -p $(@D)
	$(CC) $(RAW_FLAGS) $(CFLAGS) -o $@ $(RAW_SOURCES)

$(O)/verb-edges: $(EDGE_SOURCES) verb-edges/edges.h $(wildcard $(TOOLS)/common/*)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -o $@ $(filter %.c,$^) -libverbs

$(O)/checked-io: $(IO_SOURCES) checked-io/rds.h $(addprefix $(TOOLS)/common/,check.c pattern.c)
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -o $@ $(filter %.c,$^)

install: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(PROGRAMS)

tidy:
	clang-tidy --quiet --warnings-as-errors='*' $(SOURCES) $(EDGE_SOURCES) $(IO_SOURCES) -- $(FLAGS)
	clang-tidy --quiet --warnings-as-errors='*' $(RAW_SOURCES) -- $(RAW_FLAGS)

.PHONY: all install tidy
