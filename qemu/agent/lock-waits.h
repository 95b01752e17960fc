/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef LOCK_WAITS_H
#define LOCK_WAITS_H

/* Goes on in the background, and exits in the foreground. */
_Noreturn void watch_lock_waits(const char *folder);

#endif
