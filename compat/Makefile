# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Adapts the driver, which is written for the newest kernel, to older ones. Stable
# kernels backport, so probes.c is compiled to find out what exists. The headers in
# include/ are found before the kernel's own, and add what those lack.
#
# The includer sets mthca-compat to this folder, and makes its objects depend on
# $(obj)/compat_probed.h.

mthca-kernel-includes := $(LINUXINCLUDE)
LINUXINCLUDE := -I$(mthca-compat)/include -I$(abspath $(obj)) $(LINUXINCLUDE)

# Until Linux 5.18 the kernel was written in C89. compat_table.h has the use for the extensions.
ifneq ($(filter -std=gnu89,$(KBUILD_CFLAGS)),)
mthca-dialect := -std=gnu11 -fms-extensions $(call cc-disable-warning,microsoft-anon-tag)
endif
# guard() declares a variable.
ifneq ($(filter -Wdeclaration-after-statement,$(KBUILD_CFLAGS)),)
mthca-dialect += -Wno-declaration-after-statement
endif
subdir-ccflags-y += $(mthca-dialect)

quiet_cmd_mthca_probe = PROBE   $@
      cmd_mthca_probe = $(CONFIG_SHELL) $(mthca-compat)/probe.sh $< \
			$(CC) $(NOSTDINC_FLAGS) $(mthca-kernel-includes) $(KBUILD_CPPFLAGS) \
			$(KBUILD_CFLAGS) $(mthca-dialect) -include linux/compiler_types.h \
			-DKBUILD_MODNAME='"probe"' > $@

$(obj)/compat_probed.h: $(mthca-compat)/probes.c $(mthca-compat)/probe.sh FORCE
	$(call if_changed,mthca_probe)

targets += compat_probed.h
