/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Linux's virtio-fs never tells the device that a signal has interrupted a
 * request, so a wait for a lock could not be ended, even by SIGKILL. The
 * guest's agent makes up for that with this ioctl on the shared folder.
 */
#ifndef SHARE_WAITERS_H
#define SHARE_WAITERS_H

#include <stdint.h>
#include <sys/ioctl.h>

#define SHARE_MOST_WAITERS 512

struct ShareWaiters {
    uint64_t count;
    struct {
        uint64_t request;
        uint64_t thread;
    } each[SHARE_MOST_WAITERS];
};

/*
 * Interrupts the given waiters, and returns those that remain. If none does,
 * it first waits some seconds for one.
 */
#define SHARE_EXCHANGE_WAITERS _IOWR('S', 0xf5, struct ShareWaiters)

#endif
