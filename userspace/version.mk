# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# For a Makefile in a folder beside this file, after its first target. What has the
# version in it depends on $(O)/version.id, so a new commit rebuilds nothing else.

MTHCA_NG_VERSION := $(shell ../../packaging/version)
VERSION_FLAG := -DMTHCA_NG_VERSION='"$(MTHCA_NG_VERSION)"'

.PHONY: FORCE
$(O)/version.id: FORCE
	@mkdir -p $(O)
	@grep -qsxF '$(MTHCA_NG_VERSION)' $@ || echo '$(MTHCA_NG_VERSION)' > $@
