# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Guests that show what an x86 host forgives the driver.

Debian's kernel zeroes stacks and heaps, which would hide a missing
initialiser that another kernel leaks. Here they are filled with poison, and a
misaligned access traps as it would on SPARC.
"""

from halves import PAIR

STACK, SLAB, SLAB_PADDING, PAGE = 0xfe, 0x6b, 0x5a, 0xaa

UNFORGIVING = (
    "Kbuild", "obj-m += drivers/",
    "subdir-ccflags-y += -ftrivial-auto-var-init=pattern "
    "-fsanitize=alignment -fsanitize-trap=alignment\nobj-m += drivers/")

POISONED = {
    "driver_edits": (UNFORGIVING,),
    "kernel_options": ("slub_debug=P", "page_poison=1", "init_on_alloc=0"),
    # Every page is poisoned at boot, so the saved state holds them all.
    "memory": 1024,
}

# The card too looks for the poison, in all that it reads.
WATCHED = {"cpus": 1, "card_options": ("poison-bytes=0x" + bytes(
    [STACK, SLAB, SLAB_PADDING, PAGE]).hex(),)}
POISONED_PAIR = POISONED | WATCHED | PAIR


def planted(*edit):
    """The same settings, with one more edit to the driver."""
    return {**POISONED, "driver_edits": (UNFORGIVING, edit)}
