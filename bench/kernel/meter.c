// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A QEMU plugin that counts what an x86-64 CPU executes between two marks.
 * Each report is a line of QEMU's log: the label, the number of calls, and
 * their totals. The guest must have one CPU online, and -icount.
 *
 * Modules are counted exactly. Other code is counted by the block, which is far
 * quicker, and errs only where a fault or MMIO cuts a block short. Inline counters
 * are no use: in QEMU 10.0 they crash when two CPUs share a thread.
 */
#include <string.h>

#include <qemu-plugin.h>

#include "marks.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

#define FIRST_MODULE_ADDRESS 0xffffffffc0000000

#define LOCK_PREFIX 0xf0
#define FIRST_REGISTER_OPERAND 0xc0

enum counter { INSTRUCTIONS, LOCKED, MMIO_WRITES, FENCES, COUNTERS };

static uint64_t running[COUNTERS], latest[COUNTERS], totals[COUNTERS], calls;

static void start(unsigned int cpu, void *unused)
{
	memset(running, 0, sizeof(running));
}

static void stop(unsigned int cpu, void *unused)
{
	memcpy(latest, running, sizeof(latest));
	for (int i = 0; i < COUNTERS; i++)
		totals[i] += latest[i];
	calls++;
}

static void forget(unsigned int cpu, void *unused)
{
	for (int i = 0; i < COUNTERS; i++)
		totals[i] -= latest[i];
	calls--;
}

static uint64_t read_register(const char *name)
{
	g_autoptr(GArray) registers = qemu_plugin_get_registers();
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	qemu_plugin_reg_descriptor *each = (void *)registers->data;
	uint64_t value;

	while (strcmp(each->name, name))
		each++;
	qemu_plugin_read_register(each->handle, bytes);
	memcpy(&value, bytes->data, sizeof(value));
	return value;
}

static void report(unsigned int cpu, void *unused)
{
	g_autoptr(GByteArray) label = g_byte_array_new();
	g_autoptr(GString) line = g_string_new(NULL);

	if (!qemu_plugin_read_memory_vaddr(read_register("rdi"), label, LABEL_SIZE))
		g_error("the guest's label cannot be read");

	g_string_printf(line, "%.*s\t%" PRIu64, LABEL_SIZE, label->data, calls);
	for (int i = 0; i < COUNTERS; i++)
		g_string_append_printf(line, "\t%" PRIu64, totals[i]);
	qemu_plugin_outs(g_string_append_c(line, '\n')->str);
	memset(totals, 0, sizeof(totals));
	calls = 0;
}

static void note_store(unsigned int cpu, qemu_plugin_meminfo_t info,
		       uint64_t address, void *unused)
{
	struct qemu_plugin_hwaddr *target = qemu_plugin_get_hwaddr(info, address);

	if (target && qemu_plugin_hwaddr_is_io(target))
		running[MMIO_WRITES]++;
}

static void note_instruction(unsigned int cpu, void *counter)
{
	++*(uint64_t *)counter;
}

static void note_block(unsigned int cpu, void *length)
{
	running[INSTRUCTIONS] += GPOINTER_TO_SIZE(length);
}

/* What to do at this instruction, if it is a mark. */
static qemu_plugin_vcpu_udata_cb_t action_of(const uint8_t *code)
{
	static const qemu_plugin_vcpu_udata_cb_t actions[] = {
		start, stop, forget, report,
	};
	static const uint8_t long_nop[] = { 0x0f, 0x1f, 0x80 };
	uint32_t number;

	memcpy(&number, code + sizeof(long_nop), sizeof(number));
	if (memcmp(code, long_nop, sizeof(long_nop)) ||
	    number - MARK_START >= G_N_ELEMENTS(actions))
		return NULL;
	return actions[number - MARK_START];
}

/* An exchange with memory is locked without saying so. */
static bool is_locked(const uint8_t *code)
{
	bool has_rex = (code[0] & 0xf0) == 0x40;

	return code[0] == LOCK_PREFIX ||
	       ((code[has_rex] | 1) == 0x87 && code[has_rex + 1] < FIRST_REGISTER_OPERAND);
}

/* lfence, mfence and sfence are 0f ae, then e8, f0 or f8. */
static bool is_fence(const uint8_t *code)
{
	return code[0] == 0x0f && code[1] == 0xae && code[2] >= 0xe8;
}

static void count(struct qemu_plugin_insn *insn, enum counter which)
{
	qemu_plugin_register_vcpu_insn_exec_cb(insn, note_instruction, QEMU_PLUGIN_CB_NO_REGS,
					       &running[which]);
}

static void instrument(struct qemu_plugin_insn *insn, bool in_module)
{
	qemu_plugin_vcpu_udata_cb_t action;
	uint8_t code[16] = {};

	qemu_plugin_insn_data(insn, code, sizeof(code));
	action = action_of(code);
	if (action) {
		qemu_plugin_register_vcpu_insn_exec_cb(insn, action, QEMU_PLUGIN_CB_R_REGS, NULL);
		return;
	}

	if (is_locked(code))
		count(insn, LOCKED);
	if (is_fence(code))
		count(insn, FENCES);
	if (in_module) {
		count(insn, INSTRUCTIONS);
		qemu_plugin_register_vcpu_mem_cb(insn, note_store, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_W, NULL);
	}
}

static void translate(qemu_plugin_id_t id, struct qemu_plugin_tb *block)
{
	bool in_module = qemu_plugin_tb_vaddr(block) >= FIRST_MODULE_ADDRESS;
	size_t length = qemu_plugin_tb_n_insns(block);

	if (!in_module)
		qemu_plugin_register_vcpu_tb_exec_cb(block, note_block, QEMU_PLUGIN_CB_NO_REGS,
						     GSIZE_TO_POINTER(length));
	for (size_t i = 0; i < length; i++)
		instrument(qemu_plugin_tb_get_insn(block, i), in_module);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info,
					   int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
