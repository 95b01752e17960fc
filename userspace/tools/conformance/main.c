// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* mthca-conformance: chooses cases, runs each in a process of its own, and prints TAP. */
#include <fnmatch.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "suite.h"

/* A whole case may take this many times --wait. */
#define CASE_PATIENCE 10

static const struct topic {
	const char *name;
	const struct test_case *cases;
} topics[] = {
	{ "device", device_cases },	{ "transfer", transfer_cases },
	{ "atomic", atomic_cases },	{ "ring", ring_cases },
	{ "memory", memory_cases },	{ "qp", qp_cases },
	{ "modify", modify_cases },	{ "post", post_cases },
	{ "error", error_cases },	{ "flush", flush_cases },
	{ "cq", cq_cases },		{ "notify", notify_cases },
	{ "resize", resize_cases },	{ "srq", srq_cases },
	{ "datagram", datagram_cases },	{ "address", address_cases },
	{ "multicast", multicast_cases }, { "thread", thread_cases },
	{ "random", random_cases },	{ "extended", extended_cases },
	{ "window", window_cases },	{ "rereg", rereg_cases },
	{ "import", import_cases },	{ "replace", replace_cases },
};

static const char *const transport_names[] = {
	[IBV_QPT_RC] = ".rc", [IBV_QPT_UC] = ".uc", [IBV_QPT_UD] = ".ud",
};

struct instance {
	char name[96];
	void (*run)(void);
	const struct row *row;
	enum ibv_qp_type transport;
	bool named;
	bool excluded;
};

static struct instance *instances;
static size_t instance_count;
static bool list_only, in_process, any_named;

static jmp_buf skipped;
static const char *missing_ability;

void skip(const char *missing)
{
	missing_ability = missing;
	longjmp(skipped, 1);
}

static void add_instances(const char *topic, const struct test_case *test, const struct row *row)
{
	unsigned int transports = row && row->transports ? row->transports : test->transports;

	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		struct instance new = { .run = test->run, .row = row, .transport = type };

		if (!((transports ?: RC) & 1U << type))
			continue;
		snprintf(new.name, sizeof(new.name), "%s.%s%s%s%s", topic, test->name,
			 row ? "." : "", row ? row->name : "",
			 transports ? transport_names[type] : "");
		instances = must(reallocarray(instances, instance_count + 1, sizeof(new)));
		instances[instance_count++] = new;
	}
}

static void add_topic(const struct topic *topic)
{
	for (const struct test_case *test = topic->cases; test->name; test++) {
		if (!test->rows)
			add_instances(topic->name, test, NULL);
		for (size_t index = 0; index < test->row_count; index++)
			add_instances(topic->name, test, test->rows + index * test->row_size);
	}
}

static bool matches(const char *pattern, const char *name)
{
	size_t length = strlen(pattern);

	return !fnmatch(pattern, name, FNM_CASEFOLD) ||
	       (!strncasecmp(pattern, name, length) && name[length] == '.');
}

static void mark(const struct argp_state *state, const char *pattern, bool exclude)
{
	bool found = false;

	for (struct instance *each = instances; each < instances + instance_count; each++) {
		if (!matches(pattern, each->name))
			continue;
		*(exclude ? &each->excluded : &each->named) = true;
		found = true;
	}
	if (!found)
		argp_error(state, "no case matches '%s'; --list shows them", pattern);
	any_named |= !exclude;
}

static bool is_chosen(const struct instance *instance)
{
	return !instance->excluded && (instance->named || !any_named);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
	switch (key) {
	case 'l':
		list_only = true;
		return 0;
	case 'F':
		in_process = true;
		return 0;
	case 'L':
		without_link = true;
		return 0;
	case 'x':
	case ARGP_KEY_ARG:
		mark(state, text, key == 'x');
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option help[] = {
	{ "list", 'l', .doc = "print the chosen cases' names and stop" },
	{ "exclude", 'x', "CASES", .doc = "leave these out" },
	{ "no-link", 'L', .doc = "take any port, and skip the cases that need an active one" },
	{ "no-fork", 'F', .doc = "use one process, for a debugger; a failure ends the run" },
	{}
};

static const struct argp parser = {
	.options = help,
	.parser = parse_option,
	.args_doc = "[CASES...]",
	.doc = "Check an RDMA device's verbs in loopback. CASES is a name, a topic or a wildcard.",
	.children = common_parsers,
};

static void run_here(const struct instance *instance, size_t number)
{
	rig = (struct rig){
		.transport = instance->transport,
		.row = instance->row,
		.random = options.seed,
	};
	missing_ability = NULL;
	during("%s", "");
	alarm(CASE_PATIENCE * options.patience);

	rig_open();
	if (!setjmp(skipped))
		instance->run();
	during("cleaning up");
	rig_close();
	printf("ok %zu %s%s%s\n", number, instance->name, missing_ability ? " # SKIP needs " : "",
	       missing_ability ?: "");
}

static bool run_forked(const struct instance *instance, size_t number)
{
	pid_t child = fork();
	int status;

	check(child >= 0);
	if (!child) {
		run_here(instance, number);
		_exit(EXIT_SUCCESS);
	}
	check(waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status))
		printf("# %s\n", WTERMSIG(status) == SIGALRM ? "Hung" :
				 strsignal(WTERMSIG(status)));
	if (status)
		printf("not ok %zu %s\n", number, instance->name);
	return !status;
}

/* Stops at once, rather than in every case, if the device is not fit for testing. */
static void print_header(void)
{
	size_t chosen = 0;

	for (size_t index = 0; index < instance_count; index++)
		chosen += is_chosen(&instances[index]);
	printf("TAP version 13\n1..%zu\n", chosen);
	rig_open();
	printf("# %s port %u, seed %llu\n", ibv_get_device_name(rig.context->device), rig.port.num,
	       (unsigned long long)options.seed);
	rig_close();
}

int main(int argc, char **argv)
{
	size_t number = 0, failures = 0;

	setlinebuf(stdout);
	for (size_t index = 0; index < ARRAY_SIZE(topics); index++)
		add_topic(&topics[index]);
	argp_parse(&parser, argc, argv, 0, NULL, NULL);
	if (!list_only)
		print_header();

	for (struct instance *each = instances; each < instances + instance_count; each++) {
		if (!is_chosen(each))
			continue;
		if (list_only)
			puts(each->name);
		else if (in_process)
			run_here(each, ++number);
		else
			failures += !run_forked(each, ++number);
	}
	if (!list_only)
		printf("# %zu of %zu failed\n", failures, number);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
