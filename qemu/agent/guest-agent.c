// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Runs the launcher's commands in a guest. Its standard input is the channel to
 * the launcher, and qemu/launcher/agent.py has the protocol. It is written in C
 * because an emulated CPU takes seconds to start an interpreter.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inbox.h"
#include "lock-waits.h"
#include "wake.h"

#define CHANNEL		STDIN_FILENO
#define CHUNK		32768
#define ALIVE_SECONDS	2
/* Enough to empty a terminal, which gives 4 KiB a time, or the largest pipe. */
#define LAST_READS	40

#define ENVIRONMENT	"/run/guest/environment"

enum kind { START, INPUT, SIGNAL, TAKEN, WAKE, START_OVER, STDOUT, STDERR, FED, STATUS, ALIVE, HELLO };

/* A job's descriptors, each -1 once it is closed */
enum { JOB_STDIN, JOB_STDOUT, JOB_STDERR, JOB_PROCESS, JOB_FILES };

struct job {
	struct job *next;
	uint32_t number;
	int files[JOB_FILES];
	struct buffer input;
	unsigned int untaken;		/* chunks that the launcher has yet to take */
	unsigned int last_reads;	/* nonzero between its exit and the report */
	int status;
};

static struct inbox inbox;
static struct buffer outgoing;
static struct job *jobs;
static size_t job_count;
/* By job number. A job's daemons can be signalled after it has ended. */
static pid_t *groups;
static size_t group_count;

static void tell(enum kind kind, uint32_t job, int value, const void *data, size_t size)
{
	struct header header = { kind, job, size, value };

	append(&outgoing, &header, sizeof(header));
	append(&outgoing, data, size);
}

static void close_file(struct job *job, int which)
{
	if (job->files[which] >= 0)
		close(job->files[which]);
	job->files[which] = -1;
}

static void add_environment(void)
{
	FILE *file = fopen(ENVIRONMENT, "re");
	char *setting;

	while (file && fscanf(file, " %m[^\n]", &setting) == 1)
		putenv(setting);
}

/* @words are the folder and the arguments, each ending in a null. */
static void __attribute__((noreturn)) execute(char *words, size_t size)
{
	char **argv = resize(NULL, size + 2, sizeof(*argv));
	size_t count = 0;

	signal(SIGPIPE, SIG_DFL);
	/* A shell ignores these in what it starts in the background. */
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	add_environment();
	if (chdir(words))
		err(127, "%s", words);
	argv[count++] = "env";
	argv[count++] = "--";
	for (size_t at = strlen(words) + 1; at < size; at += strlen(words + at) + 1)
		argv[count++] = words + at;
	argv[count] = NULL;
	execvp(argv[0], argv);
	err(127, "cannot run the command");
}

static pid_t fork_on_terminal(struct job *job, uint32_t size)
{
	struct winsize window = { .ws_row = size >> 16, .ws_col = size };
	pid_t pid = forkpty(&job->files[JOB_STDOUT], NULL, NULL, &window);

	if (pid > 0) {
		fcntl(job->files[JOB_STDOUT], F_SETFD, FD_CLOEXEC);
		job->files[JOB_STDIN] = fcntl(job->files[JOB_STDOUT], F_DUPFD_CLOEXEC, 0);
	}
	return pid;
}

static pid_t fork_on_pipes(struct job *job)
{
	int theirs[JOB_PROCESS];
	pid_t pid;

	for (int i = 0; i < JOB_PROCESS; i++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			err(1, "making a pipe");
		theirs[i] = ends[i != JOB_STDIN];
		job->files[i] = ends[i == JOB_STDIN];
	}
	pid = fork();
	for (int i = 0; i < JOB_PROCESS; i++) {
		if (!pid)
			dup2(theirs[i], i);
		close(theirs[i]);
	}
	if (!pid)
		setsid();
	return pid;
}

static void start(const struct header *header, char *words)
{
	struct job *job = resize(NULL, 0, sizeof(*job));
	pid_t pid;

	*job = (struct job){ .next = jobs, .number = header->job, .files = { -1, -1, -1, -1 } };
	jobs = job;
	job_count++;
	pid = header->value < 0 ? fork_on_pipes(job) : fork_on_terminal(job, header->value);
	if (!pid)
		execute(words, header->size);
	if (pid < 0) {
		const char *cause = strerror(errno);

		tell(STDERR, job->number, 0, cause, strlen(cause));
		job->status = 127;
		job->untaken = 1;
		job->last_reads = 1;
		return;
	}
	job->files[JOB_PROCESS] = pidfd_open(pid, 0);
	for (int i = 0; i < JOB_PROCESS; i++)
		if (job->files[i] >= 0)
			fcntl(job->files[i], F_SETFL, O_NONBLOCK);
	while (group_count <= job->number) {
		groups = resize(groups, group_count, sizeof(*groups));
		groups[group_count++] = 0;
	}
	groups[job->number] = pid;
}

static void obey(const struct header *header, char *data)
{
	struct job *job = jobs;

	while (job && job->number != header->job)
		job = job->next;
	if (header->kind == START) {
		start(header, data);
	} else if (header->kind == WAKE) {
		wake(data);
	} else if (header->kind == START_OVER) {
		inbox.awaited = 0;
		tell(HELLO, 0, 0, "", 0);
	} else if (header->kind == SIGNAL) {
		/* A new process may not have made its group yet. */
		if (header->job < group_count && groups[header->job] &&
		    killpg(groups[header->job], header->value) && job &&
		    job->files[JOB_PROCESS] >= 0)
			kill(groups[header->job], header->value);
	} else if (job && header->kind == TAKEN) {
		job->untaken--;
	} else if (job && header->size) {
		append(&job->input, data, header->size);
	} else if (job) {
		close_file(job, JOB_STDIN);
	}
}

static void listen_to_launcher(void)
{
	static char chunk[CHUNK];
	ssize_t size = read(CHANNEL, chunk, sizeof(chunk));

	if (size < 0 && errno == EAGAIN)
		return;
	if (size <= 0)
		exit(0);
	append(&inbox.bytes, chunk, size);
	deliver(&inbox, obey);
}

static void feed(struct job *job)
{
	ssize_t size = write(job->files[JOB_STDIN], job->input.data, job->input.size);

	if (size >= 0) {
		consume(&job->input, size);
		if (!job->input.size)
			tell(FED, job->number, 0, "", 0);
	} else if (errno != EAGAIN) {
		close_file(job, JOB_STDIN);
	}
}

static void forward(struct job *job, int which)
{
	static char chunk[CHUNK];
	ssize_t size;

	if (job->files[which] < 0)
		return;
	size = read(job->files[which], chunk, sizeof(chunk));
	if (size > 0) {
		tell(which == JOB_STDOUT ? STDOUT : STDERR, job->number, 0, chunk, size);
		job->untaken++;
	} else if (!size || errno != EAGAIN) {
		close_file(job, which);
	}
}

static void reap(struct job *job)
{
	int status = 0;

	waitpid(groups[job->number], &status, 0);
	job->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	job->last_reads = LAST_READS;
	close_file(job, JOB_PROCESS);
}

/* The exit is reported once the output is, even if daemons hold the pipes open. */
static void serve(struct job *job, const struct pollfd *ready)
{
	if (ready[JOB_STDIN].revents)
		feed(job);
	if (ready[JOB_PROCESS].revents)
		reap(job);
	if (job->untaken)
		return;
	for (int i = JOB_STDOUT; i <= JOB_STDERR; i++)
		if (ready[i].revents || job->last_reads)
			forward(job, i);
	if (job->last_reads && (!job->untaken || !--job->last_reads)) {
		job->last_reads = 0;
		close_file(job, JOB_STDIN);
		tell(STATUS, job->number, job->status, "", 0);
	}
}

/* Returns whether the job has something to do that no descriptor will announce. */
static bool choose_events(const struct job *job, struct pollfd *events)
{
	for (int i = 0; i < JOB_FILES; i++) {
		bool wanted = i == JOB_STDIN ? job->input.size : i == JOB_PROCESS || !job->untaken;

		events[i].fd = wanted ? job->files[i] : -1;
		events[i].events = i == JOB_STDIN ? POLLOUT : POLLIN;
	}
	return job->last_reads && !job->untaken;
}

static void serve_jobs(const struct pollfd *ready)
{
	for (struct job **link = &jobs; *link; ready += JOB_FILES) {
		struct job *job = *link;

		serve(job, ready);
		if (job->last_reads || job->files[JOB_STDOUT] >= 0 ||
		    job->files[JOB_STDERR] >= 0 || job->files[JOB_PROCESS] >= 0) {
			link = &job->next;
		} else {
			*link = job->next;
			job_count--;
			free(job->input.data);
			free(job);
		}
	}
}

static void run_once(int timer)
{
	enum { LAUNCHER, TIMER, FIRST_JOB };
	size_t count = FIRST_JOB;
	struct pollfd *events = resize(NULL, count + job_count * JOB_FILES, sizeof(*events));
	bool busy = false;
	uint64_t ticks;
	ssize_t size;

	events[LAUNCHER] = (struct pollfd){ CHANNEL, outgoing.size ? POLLIN | POLLOUT : POLLIN, 0 };
	events[TIMER] = (struct pollfd){ timer, POLLIN, 0 };
	for (struct job *job = jobs; job; job = job->next, count += JOB_FILES)
		busy |= choose_events(job, events + count);
	if (poll(events, count, busy ? 0 : -1) >= 0) {
		serve_jobs(events + FIRST_JOB);
		if (events[TIMER].revents && read(timer, &ticks, sizeof(ticks)) > 0)
			tell(ALIVE, inbox.awaited, (int)inbox.bytes.size, "", 0);
		if (events[LAUNCHER].revents & ~POLLOUT)
			listen_to_launcher();
	}
	free(events);
	size = outgoing.size ? write(CHANNEL, outgoing.data, outgoing.size) : 0;
	if (size > 0)
		consume(&outgoing, size);
}

int main(int argc, char **argv)
{
	struct itimerspec beat = { .it_interval.tv_sec = ALIVE_SECONDS, .it_value.tv_nsec = 1 };
	int timer;

	/* A second static program would cost each guest's memory far more. */
	if (argc == 3 && !strcmp(argv[1], "--watch-lock-waits"))
		watch_lock_waits(argv[2]);

	timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (timer < 0 || timerfd_settime(timer, 0, &beat, NULL))
		err(1, "making a timer");
	signal(SIGPIPE, SIG_IGN);
	fcntl(CHANNEL, F_SETFL, O_NONBLOCK);
	tell(HELLO, 0, 0, "", 0);
	for (;;)
		run_once(timer);
}
