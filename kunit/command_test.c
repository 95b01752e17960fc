// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Command encoding and failure. */
#include "fake.h"
#include "fw/cmd.h"

static int command_init(struct kunit *test)
{
	test->priv = fake_create(test, FAKE_ARBEL);
	return 0;
}

static void immediates_go_in_and_come_out(struct kunit *test)
{
	struct fake *fake = test->priv;
	u64 pages = 0;

	KUNIT_EXPECT_EQ(test, mthca_cmd_set_icm_size(&fake->dev.hca.fw, 0x123456789000, &pages), 0);
	KUNIT_EXPECT_EQ(test, fake->words[0], 0x1234);
	KUNIT_EXPECT_EQ(test, fake->words[1], 0x56789000);
	KUNIT_EXPECT_EQ(test, fake->words[2] | fake->words[3] | fake->words[4], 0);
	KUNIT_EXPECT_EQ(test, fake->words[5], 0xffff0000);
	KUNIT_EXPECT_EQ(test, fake->words[6], 0x00800ffd);
	KUNIT_EXPECT_EQ(test, pages, fake->result);
	KUNIT_EXPECT_NE(test, pages, 0);
}

static void a_mailbox_holds_nothing_of_the_last_one(struct kunit *test)
{
	static const u8 resize[0x20] = { [0x0c] = 10, [0x1c] = 0xaa, 0xbb, 0xcc, 0xdd };
	void *longest = kunit_kmalloc(test, MTHCA_MAILBOX_SIZE, GFP_KERNEL);
	struct fake *fake = test->priv;
	struct mthca_fw *fw = &fake->dev.hca.fw;

	KUNIT_ASSERT_NOT_NULL(test, longest);
	memset(longest, 0x5a, MTHCA_MAILBOX_SIZE);
	KUNIT_EXPECT_EQ(test, mthca_cmd_write_mtt(fw, longest, MTHCA_WRITE_MTT_MAX), 0);
	KUNIT_EXPECT_MEMEQ(test, fake->inbox, longest, MTHCA_MAILBOX_SIZE);

	KUNIT_EXPECT_EQ(test, mthca_cmd_resize_cq(fw, 0xabcdef, 1024, 0xaabbccdd), 0);
	KUNIT_EXPECT_EQ(test, fake->words[1], lower_32_bits(fw->contexts[0].inbox_dma));
	KUNIT_EXPECT_EQ(test, fake->words[2], 0xabcdef);
	KUNIT_EXPECT_EQ(test, fake->words[6], 0x0080102c);
	KUNIT_EXPECT_MEMEQ(test, fake->inbox, resize, sizeof(resize));
	KUNIT_EXPECT_NULL(test, memchr_inv(fake->inbox + sizeof(resize), 0,
					   MTHCA_MAILBOX_SIZE - sizeof(resize)));
}

static void statuses_become_errnos(struct kunit *test)
{
	static const int errnos[][2] = {
		{ 0x01, -EIO }, { 0x02, -EPERM }, { 0x03, -EINVAL }, { 0x04, -ENXIO },
		{ 0x05, -EBADF }, { 0x06, -EBUSY }, { 0x07, -ENOMEM }, { 0x08, -ENOMEM },
		{ 0x09, -EBADF }, { 0x0a, -EBADF }, { 0x0b, -EFAULT }, { 0x10, -EINVAL },
		{ 0x20, -EFAULT }, { 0x21, -EBUSY }, { 0x22, -EAGAIN }, { 0x30, -EBADMSG },
		{ 0x40, -EINVAL }, { 0x77, -EINVAL },
	};
	struct fake *fake = test->priv;
	u32 untouched = 7;
	int i;

	for (i = 0; i < ARRAY_SIZE(errnos); i++) {
		const struct mthca_cmd cmd = {
			.opcode = MTHCA_OP_QUERY_FW, .out = &untouched,
			.out_size = sizeof(untouched), .routine_status = errnos[i][0],
		};

		fake_fail_next(fake, 1, errnos[i][0]);
		KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fake->dev.hca.fw, &cmd), errnos[i][1]);
	}
	KUNIT_EXPECT_EQ(test, untouched, 7);
	KUNIT_EXPECT_EQ(test, fake->deaths, 0);
}

static void events_carry_results_and_tokens_change(struct kunit *test)
{
	struct fake *fake = test->priv;
	struct mthca_fw *fw = &fake->dev.hca.fw;
	u64 pages = 0;
	u32 token;

	KUNIT_ASSERT_EQ(test, mthca_fw_use_events(fw, 4), 0);
	KUNIT_EXPECT_EQ(test, fake->words[2], 0x1f);
	KUNIT_EXPECT_EQ(test, fake->words[6], 0x00c00031);
	token = fake->words[5];
	KUNIT_EXPECT_EQ(test, mthca_cmd_set_icm_size(fw, 0, &pages), 0);
	KUNIT_EXPECT_NE(test, pages, 0);
	KUNIT_EXPECT_NE(test, fake->words[5], token);
}

static void a_lost_test_interrupt_is_not_fatal(struct kunit *test)
{
	struct fake *fake = test->priv;
	struct mthca_fw *fw = &fake->dev.hca.fw;

	fake->interrupt_lost = true;
	fw->timeout = 1;
	KUNIT_EXPECT_EQ(test, mthca_fw_use_events(fw, 4), -ETIMEDOUT);
	KUNIT_EXPECT_FALSE(test, fw->events);
	KUNIT_EXPECT_EQ(test, fake->deaths, 0);
}

static void an_answer_without_its_interrupt_is_found(struct kunit *test)
{
	const struct mthca_cmd nop = { .opcode = MTHCA_OP_NOP };
	struct fake *fake = test->priv;
	struct mthca_fw *fw = &fake->dev.hca.fw;

	KUNIT_ASSERT_EQ(test, mthca_fw_use_events(fw, 4), 0);
	fake->interrupt_lost = true;
	fw->timeout = 1;
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(fw, &nop), 0);
	KUNIT_EXPECT_EQ(test, fake->deaths, 0);
}

static void expect_death_by_silence(struct kunit *test, struct fake *fake)
{
	const struct mthca_cmd nop = { .opcode = MTHCA_OP_NOP };
	struct mthca_fw *fw = &fake->dev.hca.fw;
	int sent;

	fake->silent = true;
	fw->timeout = 1;
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(fw, &nop), -ETIMEDOUT);
	sent = fake->commands;
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(fw, &nop), -EIO);
	KUNIT_EXPECT_EQ(test, fake->commands, sent);
	KUNIT_EXPECT_EQ(test, fake->halts, 1);
	KUNIT_EXPECT_EQ(test, fake->deaths, 1);
}

static void silence_kills_a_polled_card(struct kunit *test)
{
	expect_death_by_silence(test, test->priv);
}

static void a_stale_token_is_no_answer(struct kunit *test)
{
	struct fake *fake = test->priv;

	KUNIT_ASSERT_EQ(test, mthca_fw_use_events(&fake->dev.hca.fw, 4), 0);
	expect_death_by_silence(test, fake);
}

static void a_command_that_was_not_taken_only_fails(struct kunit *test)
{
	const struct mthca_cmd nop = { .opcode = MTHCA_OP_NOP };
	struct fake *fake = test->priv;

	fake->busy = true;
	KUNIT_EXPECT_EQ(test, mthca_cmd_run(&fake->dev.hca.fw, &nop), -EAGAIN);
	KUNIT_EXPECT_EQ(test, fake->halts, 0);
	mthca_cmd_hw2sw_cq(&fake->dev.hca.fw, 0x80);
	KUNIT_EXPECT_EQ(test, fake->halts, 1);
}

static void refusing_to_release_a_queue_stops_dma(struct kunit *test)
{
	struct fake *fake = test->priv;

	fake_fail_next(fake, 1, MTHCA_STATUS_INTERNAL_ERR);
	mthca_cmd_hw2sw_cq(&fake->dev.hca.fw, 0x80);
	KUNIT_EXPECT_EQ(test, fake->halts, 1);
}

static void a_region_with_windows_is_only_busy(struct kunit *test)
{
	struct fake *fake = test->priv;

	fake_fail_next(fake, 1, MTHCA_STATUS_REG_BOUND);
	KUNIT_EXPECT_EQ(test, mthca_cmd_hw2sw_mpt(&fake->dev.hca.fw, 0x20), -EBUSY);
	KUNIT_EXPECT_EQ(test, fake->words[6], 0x0080100f);
	KUNIT_EXPECT_EQ(test, fake->halts, 0);
}

static struct kunit_case command_cases[] = {
	KUNIT_CASE(immediates_go_in_and_come_out),
	KUNIT_CASE(a_mailbox_holds_nothing_of_the_last_one),
	KUNIT_CASE(statuses_become_errnos),
	KUNIT_CASE(events_carry_results_and_tokens_change),
	KUNIT_CASE(a_lost_test_interrupt_is_not_fatal),
	KUNIT_CASE(an_answer_without_its_interrupt_is_found),
	KUNIT_CASE(silence_kills_a_polled_card),
	KUNIT_CASE(a_stale_token_is_no_answer),
	KUNIT_CASE(a_command_that_was_not_taken_only_fails),
	KUNIT_CASE(refusing_to_release_a_queue_stops_dma),
	KUNIT_CASE(a_region_with_windows_is_only_busy),
	{}
};

static struct kunit_suite command_suite = {
	.name = "mthca_command",
	.init = command_init,
	.test_cases = command_cases,
};

kunit_test_suite(command_suite);
