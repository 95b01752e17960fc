/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How code in a guest talks to meter.c: by NOPs that carry a number. */
#ifndef MARKS_H
#define MARKS_H

enum mark {
	MARK_START = 0x6d746800,	/* of one call */
	MARK_STOP,
	MARK_FORGET,			/* the latest call */
	MARK_REPORT,			/* the calls so far, and begin again */
};

#define LABEL_SIZE 64

#define mark(which) \
	({ asm volatile("nopl %c0(%%rax)" : : "i"(which) : "memory"); })

static inline void mark_report(const char label[LABEL_SIZE])
{
	asm volatile("nopl %c0(%%rax)" : : "i"(MARK_REPORT), "D"(label) : "memory");
}

#endif
