// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Watching the error buffer, where firmware reports its own death. */
#include "res/hca.h"
#include "res/health.h"

#define CHECK_INTERVAL	(5 * HZ)

static const char *mthca_catas_cause(u32 first_word)
{
	switch (FIELD_GET(MTHCA_CATAS_CAUSE, first_word)) {
	case MTHCA_CATAS_FIRMWARE:
		return "firmware fault";
	case MTHCA_CATAS_UAR:
		return "misused doorbell page";
	case MTHCA_CATAS_BUS:
		return "PCI bus fault";
	case MTHCA_CATAS_DDR:
		return "on-board memory fault";
	case MTHCA_CATAS_PARITY:
		return "parity fault in the chip";
	case MTHCA_CATAS_EQ:
		return "event queue fault";
	default:
		return "unknown cause";
	}
}

/**
 * mthca_check_health() - read firmware's error buffer, and stop the card if it reports a fault
 * @hca: the card
 *
 * Context: Any context.
 */
void mthca_check_health(struct mthca_hca *hca)
{
	u32 i, report[MTHCA_ERROR_WORDS], any = 0;

	for (i = 0; i < hca->error_words; i++) {
		report[i] = ioread32be(hca->error_buffer + i * sizeof(u32));
		any |= report[i];
	}
	if (!any || mthca_fw_dead(&hca->fw))
		return;
	if (PCI_POSSIBLE_ERROR(report[0])) {
		mthca_fw_kill(&hca->fw, "it has left the bus");
		return;
	}

	memcpy(hca->error_report, report, hca->error_words * sizeof(u32));
	mthca_fw_fail(&hca->fw, "catastrophic error: %s", mthca_catas_cause(report[0]));
	print_hex_dump(KERN_ERR, KBUILD_MODNAME ": error buffer ", DUMP_PREFIX_OFFSET, 32,
		       sizeof(u32), report, hca->error_words * sizeof(u32), false);
}

static void mthca_schedule_health_check(struct mthca_hca *hca)
{
	queue_delayed_work(system_freezable_power_efficient_wq, &hca->health_work,
			   round_jiffies_relative(CHECK_INTERVAL));
}

static void mthca_health_work(struct work_struct *work)
{
	struct mthca_hca *hca = container_of(work, struct mthca_hca, health_work.work);

	mthca_check_health(hca);
	if (!mthca_fw_dead(&hca->fw))
		mthca_schedule_health_check(hca);
}

int mthca_start_health(struct mthca_hca *hca)
{
	hca->error_words = min_t(u32, be32_to_cpu(hca->answers.fw.error_words), MTHCA_ERROR_WORDS);
	hca->error_buffer = mthca_fw_reg_addr(&hca->fw, hca->answers.fw.error_buffer,
					      hca->error_words * sizeof(u32));
	if (!hca->error_buffer)
		return -ENODEV;

	INIT_DELAYED_WORK(&hca->health_work, mthca_health_work);
	mthca_schedule_health_check(hca);
	return 0;
}

void mthca_stop_health(struct mthca_hca *hca)
{
	cancel_delayed_work_sync(&hca->health_work);
}
