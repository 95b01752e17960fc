// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The command transport of real cards: the HCR, or the command doorbell. */
#include <linux/io.h>
#include <linux/iopoll.h>

#include "fw/fw.h"
#include "params.h"

#define HCR_FREE_INTERVAL_US	10

/* Firmware names its registers by bus address. NULL if that makes no sense. */
void __iomem *mthca_fw_reg_addr(struct mthca_fw *fw, __be64 bus_addr, u32 size)
{
	u32 offset = be64_to_cpu(bus_addr) % MTHCA_REGS_SIZE;

	if (!IS_ALIGNED(offset, sizeof(u32)) || size > MTHCA_REGS_SIZE - offset) {
		dev_err(fw->dev, "firmware reports a register at bad offset %#x, of %u bytes\n",
			offset, size);
		return NULL;
	}
	return fw->regs + offset;
}

static void __iomem *mthca_hcr_addr(struct mthca_fw *fw, enum mthca_hcr_word word)
{
	return fw->regs + MTHCA_REG_HCR + word * sizeof(u32);
}

/* 0 if the HCR is software's. */
static int mthca_hcr_state(struct mthca_fw *fw, u8 *status)
{
	u32 control = ioread32be(mthca_hcr_addr(fw, MTHCA_HCR_CONTROL));

	/* All ones can also be one read that failed, and then looks like a busy HCR. */
	if (PCI_POSSIBLE_ERROR(control) && !pci_device_is_present(to_pci_dev(fw->dev)))
		return -ENODEV;
	if (control & MTHCA_HCR_GO)
		return -EINPROGRESS;
	*status = FIELD_GET(MTHCA_HCR_STATUS, control);
	return 0;
}

static void mthca_cmd_doorbell_post(struct mthca_fw *fw, const u32 *words)
{
	int i;

	for (i = 0; i < MTHCA_CMD_DOORBELL_WORDS; i++) {
		iowrite32be(i < MTHCA_HCR_WORDS ? words[i] : 0,
			    fw->doorbell_page + fw->doorbell_offset[i]);
		/* Firmware needs the words one by one and in order. */
		wmb();
	}
}

static int mthca_hcr_post(struct mthca_fw *fw, const u32 *words)
{
	u8 last_status;
	int err, i;

	if (fw->events && fw->doorbell_page && READ_ONCE(mthca_params.fw_cmd_doorbell)) {
		mthca_cmd_doorbell_post(fw, words);
		return 0;
	}

	/* It is nearly always free, and then there is no need to read the clock. */
	err = mthca_hcr_state(fw, &last_status);
	if (err == -EINPROGRESS &&
	    read_poll_timeout(mthca_hcr_state, err, err != -EINPROGRESS || mthca_fw_halted(fw),
			      HCR_FREE_INTERVAL_US, jiffies_to_usecs(READ_ONCE(fw->timeout)),
			      false, fw, &last_status))
		return -EAGAIN;
	if (err)
		return mthca_fw_halted(fw) ? -EIO : err;

	for (i = 0; i < MTHCA_HCR_CONTROL; i++)
		iowrite32be(words[i], mthca_hcr_addr(fw, i));
	/* The mailbox, MTT entries and parameters come before the go bit. */
	wmb();
	iowrite32be(words[MTHCA_HCR_CONTROL], mthca_hcr_addr(fw, MTHCA_HCR_CONTROL));
	return 0;
}

static int mthca_hcr_poll(struct mthca_fw *fw, u8 *status, u64 *result)
{
	int err = mthca_hcr_state(fw, status);

	if (err)
		return err;
	*result = (u64)ioread32be(mthca_hcr_addr(fw, MTHCA_HCR_OUT_HI)) << 32 |
		  ioread32be(mthca_hcr_addr(fw, MTHCA_HCR_OUT_LO));
	return 0;
}

static void mthca_hcr_halt(struct mthca_fw *fw)
{
	struct pci_dev *pdev = to_pci_dev(fw->dev);
	u16 command;

	pci_clear_master(pdev);
	/* The answer to this read arrives behind the card's last writes. */
	pci_read_config_word(pdev, PCI_COMMAND, &command);
	if (!PCI_POSSIBLE_ERROR(command))
		pci_write_config_word(pdev, PCI_COMMAND, command | PCI_COMMAND_INTX_DISABLE);
}

const struct mthca_transport mthca_hcr_transport = {
	.post = mthca_hcr_post,
	.poll = mthca_hcr_poll,
	.halt = mthca_hcr_halt,
};

/* Without a usable doorbell, which is optional, commands go through the HCR. */
int mthca_hcr_map_doorbell(struct mthca_fw *fw, const struct mthca_query_fw *info)
{
	struct pci_dev *pdev = to_pci_dev(fw->dev);
	u64 base = be64_to_cpu(info->doorbell_base) & (pci_resource_len(pdev, MTHCA_BAR_UAR) - 1);
	int i;

	if (!(be32_to_cpu(info->flags) & MTHCA_FW_CMD_DOORBELL))
		return 0;

	for (i = 0; i < MTHCA_CMD_DOORBELL_WORDS; i++) {
		u32 offset = offset_in_page(base) + be16_to_cpu(info->doorbell_offset[i]);

		if (offset >= PAGE_SIZE || !IS_ALIGNED(offset, sizeof(u32)))
			return 0;
		fw->doorbell_offset[i] = offset;
	}

	fw->doorbell_page = pci_iomap_range(pdev, MTHCA_BAR_UAR, base & PAGE_MASK, PAGE_SIZE);
	return fw->doorbell_page ? 0 : -ENOMEM;
}

void mthca_hcr_unmap_doorbell(struct mthca_fw *fw)
{
	if (fw->doorbell_page)
		pci_iounmap(to_pci_dev(fw->dev), fw->doorbell_page);
	fw->doorbell_page = NULL;
}
