# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Compiles the provider's objects into $(O), for the library, the unit tests and
# the benchmark. The includer sets TOP (a relative path) and O, and LIBIBVERBS if
# the headers must suit that library.

ifneq ($(words $(O)),1)
$(error make cannot build in "$(O)": O must name a directory without spaces)
endif

CFLAGS ?= -O2 -g
# The checks set this to -Werror. A newer compiler must not break a user's build.
WERROR ?=
CLANG_TIDY ?= clang-tidy
export RDMA_CORE

PROVIDER := $(TOP)/userspace/provider
HARDWARE := $(TOP)/drivers/infiniband/hw/mthca
STAGE := $(O)/rdma-core
ABI_HEADER := $(TOP)/include/uapi/rdma/mthca-abi.h
GENERATED := $(STAGE)/include/kernel-abi/mthca-abi.h

PROVIDER_SOURCES := $(filter-out %/identity.c,$(wildcard $(PROVIDER)/*.c))
PROVIDER_OBJECTS := $(PROVIDER_SOURCES:$(PROVIDER)/%.c=$(O)/provider/%.o)

BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -I$(TOP)/include/uapi -isystem $(STAGE)/include
OUR_FLAGS := $(BASE_FLAGS) -iquote $(PROVIDER) -iquote $(HARDWARE) \
	-Wall -Wextra -Wmissing-prototypes -Wshadow $(WERROR)
COMPAT := -include $(PROVIDER)/compat/rdma-core.h
COMPILE = $(CC) -fPIC -fvisibility=hidden -MMD -MP $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

.DELETE_ON_ERROR:
.PHONY: all clean tidy FORCE

# These two files change, and so cause a rebuild, only when their settings do.
remember = mkdir -p $(O) && printf '%s\n' $1 > $@.new && \
	if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
export BUILD_SETTINGS = $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)

$(O)/source.id: FORCE
	@$(call remember,"$$RDMA_CORE" "$(realpath $(LIBIBVERBS))")

$(O)/settings.id: FORCE
	@command -v $(firstword $(CC)) > /dev/null || \
		{ echo "the C compiler, $(firstword $(CC)), is not installed" >&2; exit 1; }
	@$(call remember,"$$BUILD_SETTINGS")

$(STAGE)/release: $(PROVIDER)/stage-rdma-core $(PROVIDER)/agreeing-releases $(O)/source.id \
		| $(O)/settings.id
	$< $(STAGE) $(LIBIBVERBS)

$(GENERATED): $(ABI_HEADER) $(STAGE)/release
	python3 -S $(STAGE)/make_abi_structs.py $< $@

$(O)/provider/%.o: $(PROVIDER)/%.c $(GENERATED) $(O)/settings.id
	@mkdir -p $(@D)
	$(COMPILE) $(OUR_FLAGS) $(COMPAT)

# 32-bit hosts and s390 write a doorbell through this part of rdma-core.
$(O)/mmio.o: $(STAGE)/release $(O)/settings.id
	$(CC) -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) $(BASE_FLAGS) \
		-c -o $@ $(STAGE)/include/util/mmio.c

tidy: $(GENERATED)
	$(CLANG_TIDY) --quiet --warnings-as-errors='*' $(wildcard *.c */*.c) -- \
		$(OUR_FLAGS) $(LOCAL_FLAGS)

clean:
	rm -rf $(addprefix $(O)/,provider rdma-core *.id *.[od] $(PRODUCTS))

-include $(wildcard $(O)/*.d $(O)/provider/*.d $(O)/provider/*/*.d)
