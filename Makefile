# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

KDIR ?= /lib/modules/$(shell uname -r)/build
PYTEST := /usr/bin/python3 -m pytest --verbose

.PHONY: all module provider tools demo check-quick check check-all coverage lint bench image live
.PHONY: help host-tools clean
.PHONY: install uninstall dist deb rpm overlay-kernel overlay-rdma-core

define HELP
Building and installing:
  all                 Build the driver, the provider and the tools in build/ (the default)
  module              Build the driver; KDIR=DIR names the kernel's headers
  provider            Build the provider
  tools               Build the programs that userspace/tools/mthca-check runs
  install             Install both in place of stock's
  uninstall           Go back to stock's
  live                Make an image for a USB stick that tries a host's card
  clean               Remove build/

Packaging:
  dist                Make the release tarball
  deb                 Make Debian packages
  rpm                 Make RPM packages
  overlay-kernel      Put the driver into the kernel source at TREE=DIR
  overlay-rdma-core   Put the provider into the rdma-core source at TREE=DIR

Trying and testing, with no card:
  demo                Run traffic between two guests
  check-quick         Run a few quick tests, for use between edits
  check               Run the tests that CI runs
  check-all           Run every test, or those of AREA=NAME (see tests/check --areas)
  lint                Run the linters; SINCE=HEAD leaves out unchanged C
  coverage            List the lines that no test runs
  bench               Compare the driver and the provider with stock's; time clusters
  image               Write a guest that boots anywhere to build/image
  host-tools          Install the few packages that these need
  help                Show this list
endef

all: module provider tools

help:
	@:$(info $(HELP))

# Built in a tree of links, so that nothing lands among the sources.
module:
	@case "$$PWD" in *[[:space:]:]*) \
		echo "error: kbuild cannot build in a folder whose path has a space or a colon: $$PWD" >&2; \
		exit 1;; \
	esac
	@test -f "$(KDIR)/Makefile" || { \
		echo "error: no kernel headers in $(KDIR): install them (Debian: linux-headers-$$(uname -r)) or set KDIR=" >&2; \
		exit 1; }
	@mkdir -p build/module
	@find build/module -type l -delete
	@cp -rs "$$PWD/Kbuild" "$$PWD/compat" "$$PWD/drivers" "$$PWD/include" build/module/
	$(MAKE) -C "$(KDIR)" M="$$PWD/build/module" modules
	cp build/module/drivers/infiniband/hw/mthca/ib_mthca.ko build/

provider:
	$(MAKE) -C userspace/provider

tools:
	$(MAKE) -C userspace/tools

# These read their variables from the environment; see Documentation/{install,packaging}.md.
install uninstall dist overlay-kernel overlay-rdma-core:
	@packaging/$@

deb rpm: dist
	@packaging/build-$@

host-tools:
	@qemu/host-tools

demo: host-tools
	@qemu/run --nodes 2 -- guest-demo

check-quick: host-tools
	@tests/check --quick

check: host-tools
	@tests/check

check-all: host-tools
	@tests/check --all "$$AREA"

coverage: host-tools
	rm -rf build/coverage
	$(PYTEST) tests -m instrumented --coverage=build/coverage
	PYTHONPATH=qemu /usr/bin/python3 tests/support/line_coverage.py build/coverage

lint: host-tools
	$(PYTEST) tests/lint/test_lint.py

bench: host-tools
	@qemu/enter userspace/bench/run; provider=$$?; qemu/benchmark; driver=$$?; \
	qemu/benchmark-storage; storage=$$?; qemu/benchmark-lab; lab=$$?; \
	qemu/benchmark-cluster && exit $$((provider || driver || storage || lab))

image: host-tools
	@qemu/export build/image

live: host-tools
	@live/make-image

clean:
	rm -rf build
