# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The guests' CPU."""

import re
from functools import cache as memoize
from pathlib import Path

from . import Failure

X86_64_V3 = ("Westmere,level=13,+xsave,+xsaveopt,+avx,+avx2,+bmi1,+bmi2,"
             "+f16c,+fma,+abm,+movbe")
ILLEGAL = ("ran an instruction that the guests' CPU lacks. That is x86-64-v3, "
           "with AVX2 and without AVX-512, so compile with -march=x86-64-v3 "
           "and not -march=native")


@memoize
def clock_options() -> str:
    """Guests read the host's TSC, and on a busy host they mismeasure it so
    badly that they hang. On x86, BogoMIPS is twice its rate in MHz."""
    bogomips = re.search(r"bogomips\s*: (.*)",
                         Path("/proc/cpuinfo").read_text())
    if not bogomips:
        raise Failure("guests need an x86-64 host")
    return ("no_timer_check tsc=reliable "
            f"tsc_early_khz={round(float(bogomips[1]) * 500)}")
