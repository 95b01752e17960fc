// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Usage: starve-probe PCI-ADDRESS
 * For each N on standard input, bind the card with the Nth allocation failing,
 * unbind it if that worked, and print "ERRNO HIT". Binding through sysfs runs
 * the probe in this thread.
 */
#include <errno.h>
#include <string.h>

#include "fail-nth.h"

#define DRIVER "/sys/bus/pci/drivers/ib_mthca/"

int main(int argc, char **argv)
{
	int bind = open(DRIVER "bind", O_WRONLY), unbind = open(DRIVER "unbind", O_WRONLY);
	unsigned int nth;

	if (argc != 2 || bind < 0 || unbind < 0)
		errx(2, "needs a PCI address, and the driver loaded");
	setlinebuf(stdout);
	while (scanf("%u", &nth) == 1) {
		int failure;
		bool hit;

		fail_nth_allocation(nth);
		failure = pwrite(bind, argv[1], strlen(argv[1]), 0) < 0 ? errno : 0;
		hit = allocation_failed();
		if (!failure && pwrite(unbind, argv[1], strlen(argv[1]), 0) < 0)
			err(1, "unbind");
		printf("%d %d\n", failure, hit);
	}
	return 0;
}
