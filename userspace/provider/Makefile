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
include ../version.mk

LOCAL_FLAGS := $(COMPAT) $(VERSION_FLAG)

# The provider then registers itself through compat/register.c.
$(O)/provider/device.o: OUR_FLAGS += -DMTHCA_STANDALONE

$(O)/provider/identity.o: OUR_FLAGS += $(VERSION_FLAG)
$(O)/provider/identity.o: $(O)/version.id

$(O)/$(PRODUCTS): $(PROVIDER_OBJECTS) $(addprefix $(O)/provider/,identity.o compat/register.o) \
		$(O)/mmio.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,--no-undefined \
		-Wl,-soname,$(@F) -o $@ $^ $(LIBIBVERBS) -ldl

# Only the file; the top-level `make install` also puts it in use.
.PHONY: install
install: $(O)/$(PRODUCTS)
	install -D -m 644 -t "$${DESTDIR-}$${PROVIDERDIR:?}" $<

# make overlay TREE=DIR puts this provider in place of an rdma-core tree's own.
# Only releases up to 56, whose private ABI is 33 or 34, need compat/.
export TREE
.PHONY: overlay
overlay:
	@test -f "$$TREE/libibverbs/driver.h" || \
		{ echo "TREE=$$TREE is not an rdma-core source tree" >&2; exit 1; }
	rm -rf "$$TREE/providers/mthca"
	mkdir -p "$$TREE/providers/mthca/hw"
	cp CMakeLists.txt *.[ch] "$$TREE/providers/mthca/"
	cp $(patsubst %,$(HARDWARE)/hw/%.h,cqe doorbell wqe) "$$TREE/providers/mthca/hw/"
	if grep -q '^set(IBVERBS_PABI_VERSION "3[34]")' "$$TREE/CMakeLists.txt"; then \
		install -D -m 644 -t "$$TREE/providers/mthca/compat" compat/*.h && \
		cat compat/CMakeLists.txt CMakeLists.txt > "$$TREE/providers/mthca/CMakeLists.txt"; \
	fi
	sed -i 's/@VERSION@/$(MTHCA_NG_VERSION)/' "$$TREE/providers/mthca/CMakeLists.txt"
	cp $(ABI_HEADER) "$$TREE/kernel-headers/rdma/"
