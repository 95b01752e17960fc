# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Booting a scratch host's disk as a PC with Secure Boot does: OVMF with
Microsoft's keys, then Debian's shim, GRUB and signed kernel."""

from contextlib import contextmanager

from launcher import machine
from scratch_host import RAW

DKMS_KEY = "/var/lib/dkms/mok.pub"
SHIM_GUID = "605dab50-e046-4300-abb6-3dd810dd8b23"
FLASH = "if=pflash,format=raw,file="
QEMU_OPTIONS = (
    "-machine", "smm=on",
    "-global", "driver=cfi.pflash01,property=secure,value=on",
    "-drive", f"{FLASH}in/disk/OVMF_CODE_4M.ms.fd,readonly=on",
    "-drive", f"{FLASH}in/disk/OVMF_VARS_4M.ms.fd",
    "-drive", f"file=in/disk/efi.img,if=virtio,{RAW}")

MAKE_EFI_PARTITION = """
cd /tmp
mkdir -p EFI/BOOT EFI/debian
loaders=/usr/src/boot-loaders/usr/lib
cp $loaders/shim/shimx64.efi.signed EFI/BOOT/BOOTX64.EFI
cp $loaders/grub/*/grubx64.efi.signed EFI/BOOT/grubx64.efi
cp /out/grub.cfg EFI/debian
mformat -i /out/efi.img -C -T 32768 ::
mcopy -i /out/efi.img -s EFI ::
cp -L /usr/share/OVMF/OVMF_{CODE,VARS}_4M.ms.fd /out"""
ENROL = ("virt-fw-vars --inplace /out/OVMF_VARS_4M.ms.fd "
         f"--add-mok {SHIM_GUID} {DKMS_KEY}")


@contextmanager
def boot(host, enrolled):
    config = host.config("ng" if enrolled else "stock")
    options = machine.kernel_options(config)
    (host.folder / "grub.cfg").write_text(f"""
        search --set=root --file /boot/vmlinuz-{host.kernel}
        linux /boot/vmlinuz-{host.kernel} {options}
        initrd /boot/initrd.img-{host.kernel}
        boot\n""")
    host.run(MAKE_EFI_PARTITION + f"\n{ENROL}" * enrolled)
    with host.start(config, QEMU_OPTIONS) as nodes:
        # systemd would mount these.
        assert nodes[0].run("""
            mount -t efivarfs efi /sys/firmware/efi/efivars
            mount -t securityfs security /sys/kernel/security
            mokutil --sb-state
            cat /sys/module/module/parameters/sig_enforce""").stdout == (
                "SecureBoot enabled\nY\n")
        yield nodes[0]
        nodes[0].run("sync")
