// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Running a firmware command, by polling or by event, over a transport. */
#include <linux/dma-mapping.h>
#include <linux/iopoll.h>

#include "fw/cmd.h"
#include "trace.h"

/* Traffic can starve the firmware, so even quick commands get this long. */
#define COMMAND_TIMEOUT		(60 * HZ)
#define INTERRUPT_TEST_TIMEOUT	(2 * HZ)
#define LOST_INTERRUPT_INTERVAL	HZ
#define POLL_INTERVAL_US	20
#define MAILBOX_PAIR_SIZE		(2 * MTHCA_MAILBOX_SIZE)

static int mthca_status_to_errno(u8 status)
{
	switch (status) {
	case MTHCA_STATUS_OK:
		return 0;
	case MTHCA_STATUS_INTERNAL_ERR:
		return -EIO;
	case MTHCA_STATUS_BAD_OP:
		return -EPERM;
	case MTHCA_STATUS_BAD_SYS_STATE:
		return -ENXIO;
	case MTHCA_STATUS_BAD_RESOURCE:
	case MTHCA_STATUS_BAD_RES_STATE:
	case MTHCA_STATUS_BAD_INDEX:
		return -EBADF;
	case MTHCA_STATUS_RESOURCE_BUSY:
	case MTHCA_STATUS_REG_BOUND:
		return -EBUSY;
	case MTHCA_STATUS_DDR_MEM_ERR:
	case MTHCA_STATUS_EXCEED_LIM:
		return -ENOMEM;
	case MTHCA_STATUS_BAD_NVMEM:
	case MTHCA_STATUS_BAD_SEG_PARAM:
		return -EFAULT;
	case MTHCA_STATUS_LAM_NOT_PRESENT:
		return -EAGAIN;
	case MTHCA_STATUS_BAD_PKT:
		return -EBADMSG;
	default:
		return -EINVAL;
	}
}

static struct mthca_cmd_ctx *mthca_cmd_get_context(struct mthca_fw *fw)
{
	struct mthca_cmd_ctx *ctx = fw->contexts;

	down(&fw->free_contexts);
	spin_lock_irq(&fw->lock);
	while (ctx->busy)
		ctx++;
	ctx->busy = true;
	ctx->waiting = fw->events;
	ctx->answered = false;
	ctx->status = MTHCA_STATUS_OK;
	ctx->result = 0;
	/* The low bits name the context; the others tell a late answer apart. */
	ctx->token += MTHCA_CMD_CONTEXTS;
	reinit_completion(&ctx->done);
	spin_unlock_irq(&fw->lock);
	return ctx;
}

static void mthca_cmd_put_context(struct mthca_fw *fw, struct mthca_cmd_ctx *ctx)
{
	spin_lock_irq(&fw->lock);
	ctx->busy = false;
	ctx->waiting = false;
	spin_unlock_irq(&fw->lock);
	up(&fw->free_contexts);
}

static int mthca_cmd_post(struct mthca_fw *fw, struct mthca_cmd_ctx *ctx,
			  const struct mthca_cmd *cmd)
{
	u64 out = cmd->out || cmd->unwanted_out ? ctx->inbox_dma + MTHCA_MAILBOX_SIZE : 0;
	u64 in = cmd->in ? ctx->inbox_dma : cmd->value;
	u16 token = fw->events ? ctx->token : MTHCA_POLLED_TOKEN;
	const u32 words[MTHCA_HCR_WORDS] = {
		[MTHCA_HCR_IN_HI] = upper_32_bits(in),
		[MTHCA_HCR_IN_LO] = lower_32_bits(in),
		[MTHCA_HCR_MODIFIER] = cmd->modifier,
		[MTHCA_HCR_OUT_HI] = upper_32_bits(out),
		[MTHCA_HCR_OUT_LO] = lower_32_bits(out),
		[MTHCA_HCR_TOKEN] = FIELD_PREP(MTHCA_HCR_TOKEN_VALUE, token),
		[MTHCA_HCR_CONTROL] = MTHCA_HCR_GO | (fw->events ? MTHCA_HCR_EVENT : 0) |
				      FIELD_PREP(MTHCA_HCR_OP_MODIFIER, cmd->op_modifier) |
				      FIELD_PREP(MTHCA_HCR_OPCODE, cmd->opcode),
	};

	lockdep_assert_held(&fw->post_lock);
	return mthca_fw_halted(fw) ? -EIO : fw->transport->post(fw, words);
}

static int mthca_cmd_run_polled(struct mthca_fw *fw, struct mthca_cmd_ctx *ctx,
				const struct mthca_cmd *cmd, unsigned long timeout)
{
	int err;

	guard(mutex)(&fw->post_lock);
	err = mthca_cmd_post(fw, ctx, cmd);
	if (err)
		return err;
	if (read_poll_timeout(fw->transport->poll, err, err != -EINPROGRESS || mthca_fw_halted(fw),
			      POLL_INTERVAL_US, jiffies_to_usecs(timeout), false,
			      fw, &ctx->status, &ctx->result))
		return -ETIMEDOUT;
	return mthca_fw_halted(fw) ? -EIO : err;
}

/* Every @interval, look whether the answer has come without its interrupt. */
static bool mthca_cmd_wait_event(struct mthca_fw *fw, struct mthca_cmd_ctx *ctx,
				 unsigned long timeout, unsigned long interval)
{
	unsigned long start = jiffies;

	if (!interval)
		return wait_for_completion_timeout(&ctx->done, timeout);

	while (!wait_for_completion_timeout(&ctx->done, min(interval, timeout))) {
		fw->poll_events(fw);
		/* The card's death shortens the wait for commands that are under way. */
		if (jiffies - start >= min(timeout, READ_ONCE(fw->timeout)))
			return try_wait_for_completion(&ctx->done);
	}
	return true;
}

static int mthca_cmd_run_by_event(struct mthca_fw *fw, struct mthca_cmd_ctx *ctx,
				  const struct mthca_cmd *cmd, unsigned long timeout,
				  unsigned long interval)
{
	int err;

	mutex_lock(&fw->post_lock);
	err = mthca_cmd_post(fw, ctx, cmd);
	mutex_unlock(&fw->post_lock);
	if (err)
		return err;
	if (!mthca_cmd_wait_event(fw, ctx, timeout, interval))
		return -ETIMEDOUT;
	return ctx->answered ? 0 : -EIO;
}

/* Returns an error only if firmware did not answer. */
static int mthca_cmd_execute(struct mthca_fw *fw, struct mthca_cmd_ctx *ctx,
			     const struct mthca_cmd *cmd, unsigned long timeout,
			     unsigned long interval)
{
	int err;

	if (cmd->in) {
		memcpy_and_pad(ctx->inbox, max(ctx->inbox_used, cmd->in_size), cmd->in,
			       cmd->in_size, 0);
		ctx->inbox_used = cmd->in_size;
	}
	if (cmd->out)
		memset(ctx->outbox, 0, cmd->out_size);

	trace_mthca_command(fw->dev, cmd->opcode, cmd->op_modifier, cmd->modifier, ctx->token);
	if (fw->events)
		err = mthca_cmd_run_by_event(fw, ctx, cmd, timeout, interval);
	else
		err = mthca_cmd_run_polled(fw, ctx, cmd, timeout);
	trace_mthca_command_done(fw->dev, cmd->opcode, ctx->token, ctx->status, err);
	return err;
}

/* Any user may be able to read the log, and a region's index is most of its key. */
static u32 mthca_cmd_public_modifier(const struct mthca_cmd *cmd)
{
	if (cmd->opcode == MTHCA_OP_SW2HW_MPT || cmd->opcode == MTHCA_OP_HW2SW_MPT)
		return 0;
	return cmd->modifier;
}

static int mthca_cmd_copy_output(struct mthca_fw *fw, const struct mthca_cmd_ctx *ctx,
				 const struct mthca_cmd *cmd)
{
	if (cmd->result)
		*cmd->result = ctx->result;
	if (!ctx->status && cmd->out)
		memcpy(cmd->out, ctx->outbox, cmd->out_size);
	if (ctx->status && ctx->status != cmd->routine_status)
		dev_err_ratelimited(fw->dev, "command %#x for %#x failed with status %#x\n",
				    cmd->opcode, mthca_cmd_public_modifier(cmd), ctx->status);
	else if (ctx->status)
		dev_dbg(fw->dev, "command %#x for %#x was answered with status %#x\n", cmd->opcode,
			cmd->modifier, ctx->status);
	return mthca_status_to_errno(ctx->status);
}

/**
 * mthca_cmd_run() - run one firmware command and wait for its answer
 * @fw: the card's firmware
 * @cmd: the command
 *
 * A command that is not answered stops the card, since nothing else would keep
 * it from acting on memory later.
 *
 * Context: Process context. Takes &mthca_fw.post_lock and &mthca_fw.lock.
 * Return: 0, firmware's status as a negative errno, -EAGAIN if firmware was too
 * busy to take the command, or another errno if the card is halted.
 */
int mthca_cmd_run(struct mthca_fw *fw, const struct mthca_cmd *cmd)
{
	struct mthca_cmd_ctx *ctx = mthca_cmd_get_context(fw);
	int err = mthca_cmd_execute(fw, ctx, cmd, READ_ONCE(fw->timeout), LOST_INTERRUPT_INTERVAL);

	if (err == -EAGAIN)
		dev_err_ratelimited(fw->dev, "firmware is too busy to take command %#x\n",
				    cmd->opcode);
	else if (err)
		mthca_fw_kill(fw, "no answer to command %#x (%pe)", cmd->opcode, ERR_PTR(err));
	else
		err = mthca_cmd_copy_output(fw, ctx, cmd);
	mthca_cmd_put_context(fw, ctx);
	return err;
}

/**
 * mthca_cmd_revoke() - run a command that ends the card's use of some memory
 * @fw: the card's firmware
 * @cmd: the command
 *
 * If firmware refuses, the card is stopped instead, so the memory is safe to
 * release either way.
 *
 * Context: As for mthca_cmd_run().
 */
void mthca_cmd_revoke(struct mthca_fw *fw, const struct mthca_cmd *cmd)
{
	if (mthca_cmd_run(fw, cmd))
		mthca_fw_kill(fw, "command %#x would not release %#x", cmd->opcode, cmd->modifier);
}

/**
 * mthca_fw_complete() - wake the caller of a command that has completed by event
 * @fw: the card's firmware
 * @token: names the command
 * @status: from the event
 * @result: the immediate output, from the event
 *
 * A token that nobody waits for is ignored.
 *
 * Context: Any context. Takes &mthca_fw.lock.
 */
void mthca_fw_complete(struct mthca_fw *fw, u16 token, u8 status, u64 result)
{
	struct mthca_cmd_ctx *ctx = &fw->contexts[token % MTHCA_CMD_CONTEXTS];
	unsigned long flags;

	spin_lock_irqsave(&fw->lock, flags);
	if (ctx->waiting && ctx->token == token) {
		ctx->waiting = false;
		ctx->answered = true;
		ctx->status = status;
		ctx->result = result;
		complete(&ctx->done);
	}
	spin_unlock_irqrestore(&fw->lock, flags);
}

/**
 * mthca_fw_use_polling() - poll for the completion of commands from now on
 * @fw: the card's firmware
 *
 * Context: No command is running.
 */
void mthca_fw_use_polling(struct mthca_fw *fw)
{
	fw->events = false;
	sema_init(&fw->free_contexts, 1);
}

/* Whether a NOP's completion arrives by interrupt. -ETIMEDOUT does not stop the card. */
static int mthca_fw_test_event(struct mthca_fw *fw)
{
	const struct mthca_cmd nop = { .opcode = MTHCA_OP_NOP, .modifier = MTHCA_NOP_NO_DELAY };
	unsigned long timeout = min_t(unsigned long, fw->timeout, INTERRUPT_TEST_TIMEOUT);
	struct mthca_cmd_ctx *ctx;
	int err;

	fw->events = true;
	ctx = mthca_cmd_get_context(fw);
	err = mthca_cmd_execute(fw, ctx, &nop, timeout, 0);
	if (!err)
		err = mthca_cmd_copy_output(fw, ctx, &nop);
	mthca_cmd_put_context(fw, ctx);
	fw->events = false;
	return err;
}

/**
 * mthca_fw_use_events() - wait for commands by event from now on
 * @fw: the card's firmware
 * @log_max_commands: log2 of how many commands firmware takes at once
 *
 * Context: Process context. No other command is running.
 * Return: 0, or a negative errno. -ETIMEDOUT means that a test interrupt did
 * not arrive. After any failure commands are still polled.
 */
int mthca_fw_use_events(struct mthca_fw *fw, unsigned int log_max_commands)
{
	int err = mthca_fw_test_event(fw);

	if (err)
		return err;
	fw->events = true;
	sema_init(&fw->free_contexts, 1 << min_t(u32, log_max_commands, ilog2(MTHCA_CMD_CONTEXTS)));
	return 0;
}

/**
 * mthca_fw_init() - allocate the command contexts
 * @fw: has its dev, transport and died set
 *
 * Context: Process context.
 * Return: 0 or -ENOMEM. Even after a failure mthca_fw_kill() works, and
 * mthca_fw_cleanup() must be called.
 */
int mthca_fw_init(struct mthca_fw *fw)
{
	int i;

	spin_lock_init(&fw->lock);
	mutex_init(&fw->post_lock);
	fw->timeout = COMMAND_TIMEOUT;
	mthca_fw_use_polling(fw);
	for (i = 0; i < MTHCA_CMD_CONTEXTS; i++) {
		init_completion(&fw->contexts[i].done);
		fw->contexts[i].token = i;
	}

	for (i = 0; i < MTHCA_CMD_CONTEXTS; i++) {
		struct mthca_cmd_ctx *ctx = &fw->contexts[i];

		ctx->inbox = dma_alloc_coherent(fw->dev, MAILBOX_PAIR_SIZE, &ctx->inbox_dma,
						GFP_KERNEL);
		if (!ctx->inbox)
			return -ENOMEM;
		ctx->outbox = ctx->inbox + MTHCA_MAILBOX_SIZE;
	}
	return 0;
}

void mthca_fw_cleanup(struct mthca_fw *fw)
{
	int i;

	for (i = 0; i < MTHCA_CMD_CONTEXTS && fw->contexts[i].inbox; i++)
		dma_free_coherent(fw->dev, MAILBOX_PAIR_SIZE, fw->contexts[i].inbox,
				  fw->contexts[i].inbox_dma);
}
