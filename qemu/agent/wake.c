// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Gives a guest what copies of one saved state must not share. */
#include <err.h>
#include <fcntl.h>
#include <linux/random.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "wake.h"

#define SEED_BYTES	32

struct wake {
	int64_t seconds, nanoseconds;
	uint8_t seed[SEED_BYTES];
};

static void reseed(const uint8_t *seed)
{
	struct {
		int bits, bytes;
		uint8_t seed[SEED_BYTES];
	} entropy = { 8 * SEED_BYTES, SEED_BYTES, { } };
	int fd = open("/dev/urandom", O_WRONLY);

	memcpy(entropy.seed, seed, SEED_BYTES);
	/* The kernel would go on for up to a minute with the key that it has. */
	if (fd < 0 || ioctl(fd, RNDADDENTROPY, &entropy) || ioctl(fd, RNDRESEEDCRNG))
		err(1, "seeding random numbers");
	close(fd);
}

void wake(const char *data)
{
	struct wake wake;

	memcpy(&wake, data, sizeof(wake));
	if (clock_settime(CLOCK_REALTIME, &(struct timespec){ wake.seconds, wake.nanoseconds }))
		err(1, "setting the clock");
	reseed(wake.seed);
}
