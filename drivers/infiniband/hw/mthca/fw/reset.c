// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Chip reset, which also wipes PCI configuration space. That is saved once, at
 * probe, because a card that needs recovery may have lost it already. The PCI
 * core's save does not touch words 0x58 and 0x5c, which have side effects.
 */
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/slab.h>

#include "fw/fw.h"

#define RESET_QUIET_MS		1000
#define RESET_POLL_US		(100 * USEC_PER_MSEC)
#define RESET_TIMEOUT_US	(10 * USEC_PER_SEC)

static const u8 split_control[] = { PCI_X_BRIDGE_STATUS + 4, PCI_X_BRIDGE_STATUS + 8 };

/* An MT23108's own bridge is reset with it. The bridge can be absent. */
static int mthca_save_bridge(struct pci_dev *pdev, struct mthca_config *config)
{
	struct pci_dev *bridge = pci_upstream_bridge(pdev);
	int i;

	if (!bridge || bridge->vendor != pdev->vendor ||
	    bridge->device != pdev->device + MTHCA_BRIDGE_ID_OFFSET)
		return 0;

	config->bridge_pcix = pci_find_capability(bridge, PCI_CAP_ID_PCIX);
	if (!config->bridge_pcix)
		return dev_err_probe(&pdev->dev, -ENODEV, "its bridge has no PCI-X capability\n");

	config->bridge = bridge;
	for (i = 0; i < ARRAY_SIZE(config->bridge_header); i++)
		pci_read_config_dword(bridge, i * 4, &config->bridge_header[i]);
	for (i = 0; i < ARRAY_SIZE(split_control); i++)
		pci_read_config_dword(bridge, config->bridge_pcix + split_control[i],
				      &config->bridge_split[i]);
	return 0;
}

/* Not pci_restore_state(), which omits split control and starts at the end. */
static void mthca_restore_bridge(const struct mthca_config *config)
{
	struct pci_dev *bridge = config->bridge;
	int i;

	for (i = 0; i < ARRAY_SIZE(split_control); i++)
		pci_write_config_dword(bridge, config->bridge_pcix + split_control[i],
				       config->bridge_split[i]);
	for (i = 0; i < ARRAY_SIZE(config->bridge_header); i++)
		if (i * 4 != PCI_COMMAND)
			pci_write_config_dword(bridge, i * 4, config->bridge_header[i]);
	pci_write_config_dword(bridge, PCI_COMMAND, config->bridge_header[PCI_COMMAND / 4]);
}

int mthca_config_save(struct pci_dev *pdev, struct mthca_config *config)
{
	int err;

	/* A boot ROM or crashed kernel may have left the card running. */
	pci_clear_master(pdev);
	err = mthca_save_bridge(pdev, config);
	if (err)
		return err;
	err = pci_save_state(pdev);
	if (err)
		return err;
	config->adapter = pci_store_saved_state(pdev);
	return config->adapter ? 0 : -ENOMEM;
}

void mthca_config_free(struct mthca_config *config)
{
	kfree(config->adapter);
}

static int mthca_config_restore(struct pci_dev *pdev, const struct mthca_config *config)
{
	int err;

	if (config->bridge)
		mthca_restore_bridge(config);
	if (!pci_device_is_present(pdev))
		return -ENODEV;
	err = pci_load_saved_state(pdev, config->adapter);
	if (!err)
		pci_restore_state(pdev);
	return err;
}

/* Behind a bridge that has lost its own configuration, this reads as all ones. */
static bool mthca_bar0_is_decoded(struct pci_dev *pdev)
{
	u32 bar = 0;
	u16 command;

	pci_read_config_word(pdev, PCI_COMMAND, &command);
	pci_read_config_dword(pdev, PCI_BASE_ADDRESS_0, &bar);
	bar &= (u32)PCI_BASE_ADDRESS_MEM_MASK;
	return !PCI_POSSIBLE_ERROR(command) && (command & PCI_COMMAND_MEMORY) && bar &&
	       bar == lower_32_bits(pci_bus_address(pdev, 0));
}

static int mthca_reset_and_wait(struct pci_dev *pdev, void __iomem *regs,
				const struct mthca_config *config)
{
	bool present;
	int err;

	/* The reset register is reachable only while the BARs are right. */
	err = mthca_bar0_is_decoded(pdev) ? 0 : mthca_config_restore(pdev, config);
	if (err)
		return err;

	iowrite32be(MTHCA_RESET_CHIP, regs + MTHCA_REG_RESET);
	msleep(RESET_QUIET_MS);
	err = read_poll_timeout(pci_device_is_present, present,
				present || pci_channel_offline(pdev), RESET_POLL_US,
				RESET_TIMEOUT_US, false, config->bridge ?: pdev);
	if (err)
		return err;
	return mthca_config_restore(pdev, config);
}

/**
 * mthca_reset_chip() - reset the chip and restore its PCI configuration
 * @pdev: the card
 * @regs: its BAR 0
 * @config: from mthca_config_save()
 *
 * Context: Process context. Sleeps for at least a second.
 * Return: 0, or a negative errno. The card is left idle, with bus mastering
 * off.
 */
int mthca_reset_chip(struct pci_dev *pdev, void __iomem *regs, const struct mthca_config *config)
{
	bool locked, bridge_locked;
	int err;

	if (pci_channel_offline(pdev))
		return -ENODEV;

	/* Keep userspace out. A function reset has done so already, and waits for us. */
	locked = pci_cfg_access_trylock(pdev);
	bridge_locked = config->bridge && pci_cfg_access_trylock(config->bridge);
	err = mthca_reset_and_wait(pdev, regs, config);
	if (bridge_locked)
		pci_cfg_access_unlock(config->bridge);
	if (locked)
		pci_cfg_access_unlock(pdev);
	return err;
}
