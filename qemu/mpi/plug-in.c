// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A plug-in for Open MPI, which would take each process that MPICH's mpirun has
 * started for a job of its own. It has mpi-join make them one job. Only here is
 * it known which MPI a command uses, as that may be any script or interpreter.
 */
#include "opal_config.h"
#include "opal/constants.h"
#include "opal/mca/mca.h"

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define JOINER "/usr/local/sbin/mpi-join"

/* To mpi-join, which takes its closing for the end of this process */
static FILE *channel;

static void start_joiner(void)
{
	char name[] = JOINER, *argv[] = { name, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ||
	    posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO) ||
	    posix_spawn(&child, JOINER, &actions, NULL, argv, environ))
		errx(1, "cannot start " JOINER);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	/* It goes on in the background, so that the program has no child of ours. */
	waitpid(child, NULL, 0);
	channel = fdopen(ends[0], "r");
	if (!channel)
		err(1, "reading from " JOINER);
}

static int enter(void)
{
	const char *ranks = getenv("PMI_SIZE");
	char *setting = NULL;
	size_t room;

	if (getenv("PMIX_NAMESPACE") || (ranks ? !strcmp(ranks, "1") : !getenv("PMI_PORT")))
		return OPAL_SUCCESS;

	start_joiner();
	/* Each is NAME=VALUE, and an empty one is the last. */
	while (getdelim(&setting, &room, '\0', channel) > 1) {
		char *value = setting;
		const char *name = strsep(&value, "=");

		setenv(name, value ?: "", 0);
	}
	free(setting);
	if (!getenv("PMIX_NAMESPACE"))
		errx(1, "this program uses Open MPI, and could not join its job; use mpirun.openmpi");
	return OPAL_SUCCESS;
}

/* Until MPICH's mpirun has been told, it ends the job if this process ends. */
static int leave(void)
{
	if (channel && send(fileno(channel), "\n", 1, MSG_NOSIGNAL) == 1)
		fgetc(channel);
	return OPAL_SUCCESS;
}

/* Open MPI opens this kind of plug-in just before it looks for its job. */
const struct {
	mca_base_component_t base;
	mca_base_component_data_t data;
} mca_pmix_join_component = {
	.base = {
		OPAL_MCA_BASE_VERSION_2_1_0("pmix", 2, 0, 0),
		.mca_component_name = "join",
		.mca_open_component = enter,
		.mca_close_component = leave,
	},
};
