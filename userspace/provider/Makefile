# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Builds the provider for the installed libibverbs; see Documentation/provider.md.

TOP := ../..
O ?= $(TOP)/build/provider

ifndef LIBIBVERBS
LIBIBVERBS := $(shell $(CC) $(CFLAGS) -print-file-name=libibverbs.so.1 2> /dev/null)
endif
PRIVATE_ABI := $(shell grep -a -o -s -m 1 'IBVERBS_PRIVATE_[0-9][0-9]*' \
	'$(LIBIBVERBS)' | sed -n '1s/.*_//p')
PRODUCTS := libmthca-rdmav$(PRIVATE_ABI).so

all: $(O)/$(PRODUCTS)

include rules.mk

$(O)/$(PRODUCTS): $(PROVIDER_OBJECTS) $(O)/mmio.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,--no-undefined \
		-Wl,-soname,$(@F) -o $@ $^ $(LIBIBVERBS)
