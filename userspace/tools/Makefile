# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
O ?= ../../build/tools
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
# The checks set this to -Werror. A newer compiler must not break a user's build.
WERROR ?=

FLAGS := -std=gnu11 -D_GNU_SOURCE -I. -pthread -Wall -Wextra -Wshadow -Wmissing-prototypes $(WERROR) \
	 -Wno-missing-field-initializers
PROGRAMS := $(O)/mthca-conformance $(O)/mthca-speed $(O)/mthca-wire
SOURCES := $(wildcard *.c */*.c */*/*.c)

objects = $(patsubst %.c,$(O)/%.o,$(wildcard $(addsuffix /*.c,common $(1))))

all: $(PROGRAMS)

include ../version.mk

$(O)/mthca-conformance: $(call objects,conformance conformance/cases)
$(O)/mthca-speed: $(call objects,speed)
$(O)/mthca-wire: $(call objects,wire)

$(O)/version.o tidy: FLAGS += $(VERSION_FLAG)
$(O)/version.o: $(O)/version.id

$(PROGRAMS): $(O)/version.o
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -libverbs

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# One file, with each part in the place of the line that reads it
$(O)/whole/mthca-check: mthca-check $(wildcard check/*.sh) Makefile
	@mkdir -p $(@D)
	awk -F '[/"]' '/^\. "/ { while ((getline line < ("check/" $$4)) > 0) print line; next } 1' $< > $@

install: $(PROGRAMS) $(O)/whole/mthca-check
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $^
	sed -i 's/^version=$$/&$(MTHCA_NG_VERSION)/' "$(DESTDIR)$(PREFIX)/bin/mthca-check"

tidy:
	clang-tidy --quiet --warnings-as-errors='*' $(SOURCES) -- $(FLAGS) $(CPPFLAGS)

.PHONY: all install tidy

-include $(SOURCES:%.c=$(O)/%.d)
