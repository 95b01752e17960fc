/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: getting the host's CPU promptly when a frame has come
 */

#ifndef HW_INFINIHOST_URGENCY_H
#define HW_INFINIHOST_URGENCY_H

#include <sched.h>

#define SHORTEST_SLICE_NS 100000

/*
 * For a thread that carries frames.  A guest that polls for one would otherwise
 * keep the CPU to the end of its own turn.  Linux lets a thread with shorter
 * turns go first, and gives it no larger share; before 6.12 it ignores this.
 */
static inline void ih_ask_for_short_turns(void)
{
    struct sched_attr attr;

    if (!sched_getattr(0, &attr, sizeof(attr), 0) &&
        attr.sched_policy == SCHED_OTHER) {
        attr.sched_runtime = SHORTEST_SLICE_NS;
        sched_setattr(0, &attr, 0);
    }
}

#endif
