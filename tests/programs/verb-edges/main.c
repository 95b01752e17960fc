// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Calls verbs with the arguments that it is told, and says what came of it
 * without judging. Each line of input is "VERB NAME=NUMBER...", and is answered
 * by a line of "NAME=VALUE...". Every case destroys what it has made.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "edges.h"

static struct {
	const char *name;
	uint64_t value;
} args[64];
static size_t arg_count;
static FILE *answers;

static const uint64_t *find_arg(const char *name)
{
	for (size_t i = 0; i < arg_count; i++)
		if (!strcmp(args[i].name, name))
			return &args[i].value;
	return NULL;
}

bool has_arg(const char *name)
{
	return find_arg(name);
}

uint64_t arg(const char *name)
{
	const uint64_t *value = find_arg(name);

	if (!value)
		fail("the case lacks %s", name);
	return *value;
}

void report(const char *name, uint64_t value)
{
	fprintf(answers, "%s=%" PRIu64 " ", name, value);
}

static const char *error_name(int error)
{
	return error > 0 ? strerrorname_np(error) : error ? "negative" : "unset";
}

/* Programs read errno too, so it is shown where it is not what was returned. */
bool report_status(const char *name, int status)
{
	if (!status)
		fprintf(answers, "%s=ok ", name);
	else if (status == errno)
		fprintf(answers, "%s=%s ", name, error_name(status));
	else
		fprintf(answers, "%s=%s/%s ", name, error_name(status), error_name(errno));
	return !status;
}

void report_object(const char *name, const void *object)
{
	fprintf(answers, "%s=%s ", name, object ? "ok" : error_name(errno));
}

static const struct verb *find_verb(const char *name)
{
	static const struct verb *const tables[] = {
		device_verbs, memory_verbs, cq_verbs, queue_verbs, modify_verbs, datagram_verbs,
		post_verbs,
	};

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct verb *verb = tables[i]; verb->name; verb++)
			if (!strcmp(verb->name, name))
				return verb;
	fail("no verb %s", name);
}

static void run_case(char *line)
{
	const struct verb *verb = find_verb(strsep(&line, "\n "));

	for (arg_count = 0; line && *line; arg_count++) {
		check(arg_count < ARRAY_SIZE(args));
		args[arg_count].name = strsep(&line, "=");
		check(line);
		args[arg_count].value = strtoull(strsep(&line, "\n "), NULL, 0);
	}
	verb->run();
	fputc('\n', answers);
}

int main(void)
{
	char line[1024];
	int fd;

	/* Stock's provider prints some errors on the standard output. */
	fd = dup(STDOUT_FILENO);
	check(fd >= 0);
	answers = must(fdopen(fd, "w"));
	check(dup2(STDERR_FILENO, STDOUT_FILENO) >= 0);
	setlinebuf(answers);
	bench_open();
	while (fgets(line, sizeof(line), stdin))
		run_case(line);
	return fclose(answers);
}
