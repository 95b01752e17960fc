# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# For recipes that add files to the guest, which they put below $payload.

initrd=/tmp/initrd
payload=$initrd/payload
mkdir -p $payload

# Build our module against /in/kernel, in /tmp/build. If the kernel has KUnit built
# in, the suites go where `make overlay-kernel` puts them, and into the module. With the
# argument `plain`, for a user's kernel, they do not, and warnings are not fatal.
build_modules()
{
	local kunit='' strict=(W=1 KCFLAGS='-Werror -g0')

	rsync -r --exclude={'.*',/build,/qemu,'*.o','*.ko'} /src/ /tmp/build
	if [ "${1-}" = plain ]; then
		strict=()
	elif grep -qx CONFIG_KUNIT=y /in/kernel/headers/.config; then
		rsync kunit/* userspace/tests/unit/golden.h /tmp/build/drivers/infiniband/hw/mthca/tests/
		kunit=y
	fi
	# GCOV_PROFILE acts only on a kernel that has gcov.
	make -C /in/kernel/headers M=/tmp/build -j"$(nproc)" "${strict[@]}" \
		CONFIG_DEBUG_INFO_BTF_MODULES= GCOV_PROFILE=y CONFIG_INFINIBAND_MTHCA_KUNIT_TEST=$kunit
}

# Copy the modules of /in/kernel into $1 as cp's options $2 say, but for the
# drivers of hardware that no guest has.
copy_modules()
{
	mkdir -p "$1"
	cp "$2" /in/kernel/lib/modules/* "$1"
	rm -rf "$1"/*/kernel/{sound,drivers/{gpu,media,iio,usb,net/{ethernet,wireless}}}
}

compress_debugging_sections()
{
	find $payload -type f \( -executable -o -name '*.so' \) -print0 |
		xargs -0rn1 objcopy --compress-debug-sections 2>/dev/null || true
}

# Its init copies /payload over the root disk.
pack_initrd()
{
	compress_debugging_sections
	(cd $initrd && find . | cpio --quiet -o -H newc -R 0:0 >/out/initrd.cpio)
}

# For a guest that is running. The launcher joins several archives, so this has no end mark.
pack_files()
{
	compress_debugging_sections
	find $payload ! -type d -printf '%P\0' |
		tar -c -b 1 --numeric-owner -C $payload --null -T - | head -c -1024 >/out/files.tar
}
