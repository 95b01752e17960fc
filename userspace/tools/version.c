// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Gives each program that is linked with it the option --version. */
#include <argp.h>
#include <stdio.h>

static void print_version(FILE *stream, struct argp_state *state)
{
	(void)fprintf(stream, "%s (mthca-ng) %s\n", state->name, MTHCA_NG_VERSION);
}

void (*argp_program_version_hook)(FILE *, struct argp_state *) = print_version;
