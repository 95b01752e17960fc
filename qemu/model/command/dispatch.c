/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: taking, running and completing firmware commands
 */

#include "qemu/osdep.h"
#include "command.h"
#include "recorder.h"
#include "../trace.h"

static void check_unused(IHCommand *cmd, const IHCommandInfo *info)
{
    if ((cmd->in_param && !info->in_size && !(info->flags & CMD_IN)) ||
        (cmd->in_modifier && !(info->flags & CMD_MODIFIER)) ||
        (cmd->out_param && !info->out_size && !(info->flags & CMD_OUT))) {
        ih_violation(cmd->dev, RULE_COMMANDS, "reserved-bits",
                     "%s has an unused parameter that is not 0", cmd->name);
    }
}

static IHStatus admit(IHState *s, IHCommand *cmd, const IHCommandInfo *info)
{
    if (!info || !((info->op_modifiers ?: BIT(0)) & BIT(cmd->op_modifier))) {
        return ih_refuse(cmd, STATUS_BAD_OP, "opcode 0x%x with modifier %u",
                         cmd->opcode, cmd->op_modifier);
    }
    if (s->chip.stage < info->stage) {
        return ih_refuse(cmd, STATUS_BAD_SYS_STATE, "%s",
                         info->stage == STAGE_OPEN ? "the HCA is not open" :
                         "the firmware is not running");
    }
    check_unused(cmd, info);
    if (s->faults.fail_command && !--s->faults.fail_command) {
        s->stats.failed_opcode = cmd->opcode;
        return s->faults.fail_status;
    }
    return ih_command_read(cmd, info->in_size) ?
           STATUS_OK : STATUS_INTERNAL_ERR;
}

static void bend_answer(IHState *s, unsigned opcode, uint8_t *box)
{
    for (unsigned i = 0; i < s->faults.answers->len; i++) {
        IHBentAnswer *bent = &g_array_index(s->faults.answers,
                                            IHBentAnswer, i);

        if (bent->opcode == opcode) {
            stl_be_p(box + bent->offset, bent->value);
        }
    }
}

static IHStatus execute(IHState *s, IHCommand *cmd)
{
    const IHCommandInfo *info = ih_command_find(s, cmd->opcode);
    IHStatus status;

    cmd->name = info ? info->name : "command";
    status = admit(s, cmd, info);
    if (status) {
        return status;
    }
    cmd->out_size = info->out_size;
    status = info->handler(s, cmd);
    if (status) {
        return status;
    }
    ih_junk_answer(s, cmd->opcode, cmd->out);
    bend_answer(s, cmd->opcode, cmd->out);
    return ih_bus_access(s, cmd->out_param, cmd->out, cmd->out_size, true) ?
           STATUS_OK : STATUS_INTERNAL_ERR;
}

static void run(IHState *s, IHCommand *cmd)
{
    IHStatus status;

    /* Doorbells take effect before any later command */
    ih_recover_doorbells(s);
    status = execute(s, cmd);
    trace_infinihost_command(cmd->name, cmd->op_modifier, cmd->in_modifier,
                             status);
    if (cmd->by_event) {
        uint8_t eqe[ENTRY_SIZE] = { 0 };

        ih_set(eqe, EQE_TYPE, EVENT_COMMAND);
        ih_set(eqe, EQE_TOKEN, cmd->token);
        ih_set(eqe, EQE_STATUS, status);
        ih_set(eqe, EQE_RESULT, cmd->result);
        ih_event_post(s, eqe);
    } else {
        ih_set(s->chip.hcr, HCR_OUT_PARAM, cmd->result);
        ih_set(s->chip.hcr, HCR_STATUS, status);
        ih_set(s->chip.hcr, HCR_GO, 0);
    }
    g_free(cmd);
}

void ih_command_timer(void *opaque)
{
    IHState *s = opaque;
    const IHCommandInfo *hold = s->faults.hold_command;
    IHCommand *cmd;

    while ((cmd = g_queue_peek_head(&s->late_commands))) {
        if (cmd->due > ih_now()) {
            timer_mod(s->command_timer, cmd->due);
            break;
        }
        g_queue_pop_head(&s->late_commands);
        if (hold && hold->opcode == cmd->opcode) {
            g_queue_push_tail(&s->held_commands, cmd);
        } else {
            run(s, cmd);
        }
    }
    ih_schedule(s);
}

/* Hold the commands that @info describes, or none, and let all others go */
void ih_command_hold(IHState *s, const IHCommandInfo *info)
{
    IHCommand *cmd;

    s->faults.hold_command = info;
    if (g_queue_is_empty(&s->held_commands)) {
        return;
    }
    while ((cmd = g_queue_pop_tail(&s->held_commands))) {
        g_queue_push_head(&s->late_commands, cmd);
    }
    ih_command_timer(s);
}

static IHCommand *decode(IHState *s, const uint8_t *words)
{
    IHCommand *cmd = g_new0(IHCommand, 1);

    ih_check_reserved(s, RULE_COMMANDS, "HCR", words, HCR_SIZE, IH_FIELDS(
        HCR_IN_PARAM, HCR_IN_MODIFIER, HCR_OUT_PARAM, HCR_TOKEN, HCR_GO,
        HCR_EVENT, HCR_OP_MODIFIER, HCR_OPCODE));
    cmd->dev = s;
    cmd->opcode = ih_get(words, HCR_OPCODE);
    cmd->op_modifier = ih_get(words, HCR_OP_MODIFIER);
    cmd->in_modifier = ih_get(words, HCR_IN_MODIFIER);
    cmd->in_param = ih_get(words, HCR_IN_PARAM);
    cmd->out_param = ih_get(words, HCR_OUT_PARAM);
    cmd->token = ih_get(words, HCR_TOKEN);
    cmd->by_event = ih_get(words, HCR_EVENT);
    cmd->result = ih_undefined(s);
    cmd->due = ih_now() + (int64_t)s->faults.delay_ms * SCALE_MS +
               ih_unkind_delay(s, UNKIND_LATE_COMMANDS);
    return cmd;
}

/* Only an unkind card lets a command overtake an @older one */
static gint order(gconstpointer older, gconstpointer newer, gpointer s)
{
    return ih_unkind(s, UNKIND_LATE_COMMANDS) &&
           ((IHCommand *)older)->due > ((IHCommand *)newer)->due ? 1 : -1;
}

/* Unless something delays it, the command is complete on return */
void ih_command_submit(IHState *s, const uint8_t *words)
{
    unsigned in_flight = s->late_commands.length + s->held_commands.length;

    s->stats.commands++;
    ih_told_command(s, words);
    if (s->faults.silent_resets) {
        return;
    }
    if (in_flight >= BIT(ih_firmware(s, FW_LOG_MAX_COMMANDS))) {
        ih_violation(s, RULE_ALWAYS, "hcr", "too many commands in flight");
        return;
    }
    g_queue_insert_sorted(&s->late_commands, decode(s, words), order, s);
    ih_command_timer(s);
}
