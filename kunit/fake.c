// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <kunit/device.h>
#include <linux/dma-mapping.h>
#include <linux/unaligned.h>

#include "fake.h"

#define DDR_START	0xe0000000
#define DDR_FREE	(122 * SZ_1M)
#define AUX_PAGES	4

/* Documentation/hardware/init.md, "Recommended answers": offset, then a word per card. */
static const u32 limit_words[][4] = {
	{ 0x10, 0x10100a18, 0x0e0e0a18, 0x0e0e0a18 },
	{ 0x14, 0x600a0000, 0x600a0000, 0x600a0000 },
	{ 0x18, 0x00110718, 0x00110718, 0x00110718 },
	{ 0x1c, 0x00180006, 0x11180006, 0x11180006 },
	{ 0x20, 0x40400418, 0x4040041e, 0x4040041e },
	{ 0x28, 0x00070007, 0x00070007, 0x00070007 },
	{ 0x34, 0x000f4382, 0x000f4382, 0x000f4341 },
	{ 0x38, 0x00000005, 0x00000005, 0x00000005 },
	{ 0x3c, 0x00030006, 0x000f0006, 0x000f0006 },
	{ 0x44, 0x00370347, 0x00370347, 0x00370347 },
	{ 0x48, 0x1003000c, 0x1003000c, 0x1003000c },
	{ 0x50, 0x003c03f0, 0x001e01f0, 0x001e01f0 },
	{ 0x54, 0x00000000, 0x001e01f0, 0x001e01f0 },
	{ 0x60, 0x00080010, 0x00080010, 0x00080010 },
	{ 0x64, 0x00180000, 0x40170000, 0x40170000 },
	{ 0x80, 0x01000100, 0x01000100, 0x01000100 },
	{ 0x84, 0x00200020, 0x00200020, 0x00200040 },
	{ 0x88, 0x00400040, 0x00400040, 0x00400040 },
	{ 0x8c, 0x00200020, 0x00200020, 0x00200020 },
	{ 0x90, 0x00000000, 0x00080040, 0x00080040 },
	{ 0xa0, 0x00000000, 0x0000007f, 0x0000007f },
	{ 0xa4, 0x00000000, 0xc0000000, 0xc0000000 },
};

static struct mthca_eqe no_event = { .owner = MTHCA_EQE_DEVICE_OWNED };
static struct mthca_page empty_ring = { .cpu = &no_event };

static struct fake *to_fake(struct mthca_fw *fw)
{
	return container_of(fw, struct fake, dev.hca.fw);
}

/* Returns how many pages the entries name. */
static long take_map_entries(struct fake *fake, u32 count)
{
	const struct mthca_map_entry *entry = (void *)fake->inbox;
	long total = 0;

	for (; count--; entry++) {
		u32 pages = 1 << be64_get_bits(entry->block, MTHCA_MAP_LOG_PAGES);
		u64 both = be64_to_cpu(entry->block | entry->icm_addr) >> MTHCA_PAGE_SHIFT;

		fake->misaligned_entries += !IS_ALIGNED(both, pages);
		total += pages;
	}
	return total;
}

static void execute(struct fake *fake, u32 opcode, u32 modifier, void *outbox)
{
	switch (opcode) {
	case MTHCA_OP_SET_ICM_SIZE:
		fake->result = fake->aux_pages;
		break;
	case MTHCA_OP_MAP_FA:
	case MTHCA_OP_MAP_ICM_AUX:
		fake->area_pages += take_map_entries(fake, modifier);
		break;
	case MTHCA_OP_MAP_ICM:
		fake->icm_pages += take_map_entries(fake, modifier);
		break;
	case MTHCA_OP_UNMAP_ICM:
		fake->icm_pages -= modifier;
		break;
	case MTHCA_OP_QUERY_QP:
		memcpy(outbox, &fake->qpc, sizeof(fake->qpc));
		break;
	case MTHCA_OP_QUERY_SRQ:
		memcpy(outbox, &fake->srqc, sizeof(fake->srqc));
		break;
	case MTHCA_OP_MGID_HASH:
		fake->result = fake->mgid_hash;
		break;
	case MTHCA_OP_READ_MGM:
		memcpy(outbox, &fake->mcg[modifier % FAKE_MCG_ENTRIES], sizeof(*fake->mcg));
		break;
	case MTHCA_OP_WRITE_MGM:
		memcpy(&fake->mcg[modifier % FAKE_MCG_ENTRIES], fake->inbox, sizeof(*fake->mcg));
		break;
	}
}

static int fake_post(struct mthca_fw *fw, const u32 *words)
{
	u16 token = FIELD_GET(MTHCA_HCR_TOKEN_VALUE, words[MTHCA_HCR_TOKEN]);
	struct mthca_cmd_ctx *ctx = &fw->contexts[fw->events ? token % MTHCA_CMD_CONTEXTS : 0];
	struct fake *fake = to_fake(fw);

	if (fake->busy)
		return -EAGAIN;
	memcpy(fake->words, words, sizeof(fake->words));
	memcpy(fake->inbox, ctx->inbox, sizeof(fake->inbox));
	fake->status = ++fake->commands == fake->fail_command ? fake->fail_status : 0;
	if (!fake->status)
		execute(fake, FIELD_GET(MTHCA_HCR_OPCODE, words[MTHCA_HCR_CONTROL]),
			words[MTHCA_HCR_MODIFIER], ctx->outbox);

	/* A silent card answers only for the context's previous command. */
	if (words[MTHCA_HCR_CONTROL] & MTHCA_HCR_EVENT && !fake->interrupt_lost)
		mthca_fw_complete(fw, token - (fake->silent ? MTHCA_CMD_CONTEXTS : 0), fake->status,
				  fake->result);
	return 0;
}

static int fake_poll(struct mthca_fw *fw, u8 *status, u64 *result)
{
	struct fake *fake = to_fake(fw);

	*status = fake->status;
	*result = fake->result;
	return fake->silent ? -EINPROGRESS : 0;
}

static void fake_poll_events(struct mthca_fw *fw)
{
	struct fake *fake = to_fake(fw);
	u16 token = FIELD_GET(MTHCA_HCR_TOKEN_VALUE, fake->words[MTHCA_HCR_TOKEN]);

	if (fake->interrupt_lost)
		mthca_fw_complete(fw, token, fake->status, fake->result);
}

static void fake_halt(struct mthca_fw *fw)
{
	to_fake(fw)->halts++;
}

static void fake_died(struct mthca_fw *fw)
{
	to_fake(fw)->deaths++;
}

static const struct mthca_transport fake_transport = {
	.post = fake_post,
	.poll = fake_poll,
	.halt = fake_halt,
};

static void destroy(void *data)
{
	struct fake *fake = data;

	cancel_work_sync(&fake->dev.notify_work);
	mthca_icm_free_remains(fake->dev.hca.fw.dev, &fake->remains);
	mthca_fw_cleanup(&fake->dev.hca.fw);
}

static struct device *dma_device(struct kunit *test)
{
	static atomic_t serial;
	char *name = kunit_kzalloc(test, 32, GFP_KERNEL);
	struct device *device;

	KUNIT_ASSERT_NOT_NULL(test, name);
	snprintf(name, 32, "mthca-fake%d", atomic_inc_return(&serial));
	device = kunit_device_register(test, name);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, device);
	KUNIT_ASSERT_EQ(test, dma_coerce_mask_and_coherent(device, DMA_BIT_MASK(64)), 0);
	return device;
}

struct fake *fake_create(struct kunit *test, enum fake_card card)
{
	struct fake *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);
	struct mthca_hca *hca;
	int i;

	KUNIT_ASSERT_NOT_NULL(test, fake);
	for (i = 0; i < ARRAY_SIZE(limit_words); i++)
		put_unaligned_be32(limit_words[i][1 + card],
				   (u8 *)&fake->limits + limit_words[i][0]);

	hca = &fake->dev.hca;
	fake->aux_pages = AUX_PAGES;
	hca->memfree = card != FAKE_TAVOR;
	hca->remains = &fake->remains;
	mthca_icm_init_remains(hca->remains);
	hca->sinai = card == FAKE_SINAI;
	hca->sizes = (struct mthca_sizes)MTHCA_DEFAULT_SIZES;
	if (card == FAKE_TAVOR) {
		hca->space_start = DDR_START;
		hca->space_size = DDR_FREE;
	}
	hca->doorbells = (void __force __iomem *)fake->uar;
	spin_lock_init(&hca->doorbell_lock);
	hca->fw.dev = dma_device(test);
	hca->fw.transport = &fake_transport;
	hca->fw.died = fake_died;
	hca->fw.poll_events = fake_poll_events;
	mthca_dev_init(&fake->dev);
	KUNIT_ASSERT_EQ(test, mthca_fw_init(&hca->fw), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy, fake), 0);
	return fake;
}

static void stop(void *data)
{
	struct fake *fake = data;
	struct mthca_hca *hca = &fake->dev.hca;

	mthca_uar_free(hca, &hca->uar);
	mthca_cleanup_allocators(hca);
	mthca_detach_tables(hca);
	WARN_ON(fake->icm_pages && !fake->deaths);
}

void fake_start(struct kunit *test, struct fake *fake)
{
	struct mthca_hca *hca = &fake->dev.hca;

	KUNIT_ASSERT_EQ(test, mthca_read_limits(hca, &fake->limits), 0);
	KUNIT_ASSERT_EQ(test, mthca_lay_out(hca, FAKE_SMALL_RAM), 0);
	/* In Tavor mode, the fake's DDR is hidden. */
	if (hca->memfree)
		KUNIT_ASSERT_EQ(test, mthca_memfree_attach_tables(hca), 0);
	KUNIT_ASSERT_EQ(test, mthca_init_allocators(hca), 0);
	KUNIT_ASSERT_EQ(test, mthca_uar_alloc(hca, &hca->uar), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop, fake), 0);

	/* One EQ for CQs to name. */
	fake->dev.ibdev.phys_port_cnt = hca->limits.ports;
	mutex_init(&hca->eq_lock);
	for (hca->vectors = 0; hca->vectors < MTHCA_VECTOR_EXTRA; hca->vectors++)
		spin_lock_init(&hca->eqs[hca->vectors].lock);
	hca->eqs[MTHCA_VECTOR_COMPLETION].hca = hca;
	hca->eqs[MTHCA_VECTOR_COMPLETION].entries = MTHCA_EQ_MAX_ENTRIES;
	hca->eqs[MTHCA_VECTOR_COMPLETION].buf.pages = &empty_ring;
}
