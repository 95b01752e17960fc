# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Builds the driver outside a kernel tree: make -C KDIR M=$PWD

mthca-compat := $(src)/compat
include $(mthca-compat)/Makefile

# The kernel has a <rdma/mthca-abi.h> of its own, and ours must be found first.
LINUXINCLUDE := -I$(src)/include/uapi $(LINUXINCLUDE)
export LINUXINCLUDE

ifeq ($(shell expr 100 \* $(VERSION) + $(PATCHLEVEL) \> 703),1)
$(info note: Linux $(VERSION).$(PATCHLEVEL) is newer than 7.3, the newest that mthca-ng is known to build on)
endif

# `make module` builds in a tree of links.
export MTHCA_NG_VERSION := $(shell '$(dir $(realpath $(src)/Kbuild))packaging/version')

# Whether the kernel was configured with its own driver does not matter.
export CONFIG_INFINIBAND_MTHCA := m

# No kernel's configuration has this option yet. Set it to n to leave the feature out.
export CONFIG_INFINIBAND_MTHCA_FAST_REG ?= y
ifeq ($(CONFIG_INFINIBAND_MTHCA_FAST_REG),y)
subdir-ccflags-y += -DCONFIG_INFINIBAND_MTHCA_FAST_REG=1
endif

obj-m += drivers/infiniband/hw/mthca/
$(obj)/drivers/infiniband/hw/mthca: $(obj)/compat_probed.h
