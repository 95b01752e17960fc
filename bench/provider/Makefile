# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# One benchmark, linked with our provider and with rdma-core's; command.py runs both.

TOP := ../..
O ?= $(TOP)/build/bench
PRODUCTS := datapath-ng datapath-stock stock

# What Debian builds with, since that is the stock provider people run.
CFLAGS ?= -O2 -g -fstack-protector-strong -fstack-clash-protection -fcf-protection \
	-D_FORTIFY_SOURCE=2

FAKE := $(TOP)/userspace/tests/unit
LOCAL_FLAGS := -iquote $(FAKE) -DFAKE_AUDITS=0 -Wno-unused-parameter \
	-Wno-missing-field-initializers

all: $(O)/datapath-ng $(O)/datapath-stock

include $(TOP)/userspace/provider/rules.mk

vpath fake_%.c $(FAKE)
HARNESS := $(patsubst %.c,$(O)/%.o,$(notdir $(wildcard *.c $(FAKE)/fake_*.c))) $(O)/mmio.o
STOCK := $(patsubst %,$(O)/stock/%.o,ah buf cq memfree mthca qp srq verbs)

$(O)/%.o: %.c $(GENERATED) $(O)/settings.id
	$(COMPILE) $(OUR_FLAGS) $(LOCAL_FLAGS)

$(STAGE)/stock/%.c: $(STAGE)/release ;
.PRECIOUS: $(STAGE)/stock/%.c

$(O)/stock/%.o: $(STAGE)/stock/%.c $(GENERATED) $(O)/settings.id
	@mkdir -p $(@D)
	$(COMPILE) $(BASE_FLAGS) -w

$(O)/datapath-ng: $(HARNESS) $(PROVIDER_OBJECTS)
$(O)/datapath-stock: $(HARNESS) $(STOCK)
$(O)/datapath-ng $(O)/datapath-stock:
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^
