// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Module parameters and their correction at load time. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/log2.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/sysfs.h>

#include "params.h"

#define MAX_LOG_MTTS_PER_SEG	5

struct mthca_params mthca_params = {
	.sizes = MTHCA_DEFAULT_SIZES,
	.msi_x = 1,
	.large_pages = 1,
	.fast_reg = MTHCA_FAST_REG_AUTO,
};

static int mthca_set_num_mtt(const char *text, const struct kernel_param *param)
{
	mthca_params.sizes.num_mtt_given = true;
	return param_set_int(text, param);
}

static const struct kernel_param_ops num_mtt_ops = {
	.set = mthca_set_num_mtt,
	.get = param_get_int,
};

/* Not kstrtobool(), which goes by the first letter, and would read fast_reg=nfs as "no". */
static int mthca_parse_switch(const char *text, int *value)
{
	static const char * const words[] = {
		"n", "y", "no", "yes", "off", "on", "false", "true",
	};
	size_t length = strcspn(text, "\n");
	int i;

	for (i = 0; i < ARRAY_SIZE(words); i++) {
		if (length == strlen(words[i]) && !strncasecmp(text, words[i], length)) {
			*value = i % 2;
			return 0;
		}
	}
	return kstrtoint(text, 0, value);
}

static int mthca_set_switch(const char *text, const struct kernel_param *param)
{
	return mthca_parse_switch(text, param->arg);
}

/* An integer, as stock's switches are, that can also be given as a word such as "on". */
static const struct kernel_param_ops switch_ops = {
	.set = mthca_set_switch,
	.get = param_get_int,
};

static int mthca_set_fast_reg(const char *text, const struct kernel_param *param)
{
	int on, err;

	if (!strcasecmp(text, "auto")) {
		mthca_params.fast_reg = MTHCA_FAST_REG_AUTO;
		return 0;
	}
	err = mthca_parse_switch(text, &on);
	if (!err)
		mthca_params.fast_reg = on ? MTHCA_FAST_REG_ALL : MTHCA_FAST_REG_OFF;
	return err;
}

static int mthca_get_fast_reg(char *text, const struct kernel_param *param)
{
	if (mthca_params.fast_reg == MTHCA_FAST_REG_AUTO)
		return sysfs_emit(text, "auto\n");
	return param_get_int(text, param);
}

static const struct kernel_param_ops fast_reg_ops = {
	.set = mthca_set_fast_reg,
	.get = mthca_get_fast_reg,
};

module_param_named(num_qp, mthca_params.sizes.num_qp, int, 0444);
MODULE_PARM_DESC(num_qp, "Size of the queue pair table");
module_param_named(rdb_per_qp, mthca_params.sizes.rdb_per_qp, int, 0444);
MODULE_PARM_DESC(rdb_per_qp, "Reads and atomics that a QP can answer at once");
module_param_named(num_cq, mthca_params.sizes.num_cq, int, 0444);
MODULE_PARM_DESC(num_cq, "Size of the completion queue table");
module_param_named(num_mcg, mthca_params.sizes.num_mcg, int, 0444);
MODULE_PARM_DESC(num_mcg, "Size of the multicast table");
module_param_named(num_mpt, mthca_params.sizes.num_mpt, int, 0444);
MODULE_PARM_DESC(num_mpt, "Size of the table of memory regions and windows");
module_param_cb(num_mtt, &num_mtt_ops, &mthca_params.sizes.num_mtt, 0444);
__MODULE_PARM_TYPE(num_mtt, "int");
MODULE_PARM_DESC(num_mtt, "Translation table segments; if unset, mem-free cards follow host RAM");
module_param_named(num_udav, mthca_params.sizes.num_udav, int, 0444);
MODULE_PARM_DESC(num_udav, "Address vectors kept in on-board memory");
module_param_named(log_mtts_per_seg, mthca_params.sizes.log_mtts_per_seg, int, 0444);
MODULE_PARM_DESC(log_mtts_per_seg, "Log2 of the translation entries in a segment, 1 to 5");
module_param_cb(tune_pci, &switch_ops, &mthca_params.tune_pci, 0444);
__MODULE_PARM_TYPE(tune_pci, "int");
MODULE_PARM_DESC(tune_pci, "Non-zero: use the largest PCI read requests");
module_param_cb(large_pages, &switch_ops, &mthca_params.large_pages, 0444);
__MODULE_PARM_TYPE(large_pages, "int");
MODULE_PARM_DESC(large_pages, "Zero: translate regions in host pages, even if contiguous");
module_param_cb(proven_only, &switch_ops, &mthca_params.proven_only, 0444);
__MODULE_PARM_TYPE(proven_only, "int");
MODULE_PARM_DESC(proven_only, "Non-zero: use nothing that earlier drivers have not used on real cards");
module_param_cb(fast_reg, &fast_reg_ops, &mthca_params.fast_reg, 0444);
__MODULE_PARM_TYPE(fast_reg, "int");
MODULE_PARM_DESC(fast_reg, "Imitate fast registration. auto: for SRP and servers; 1: also for NVMe, NFS, iSER and RDS clients; 0: never, so that SRP exposes all memory");
module_param_cb(fw_cmd_doorbell, &switch_ops, &mthca_params.fw_cmd_doorbell, 0644);
__MODULE_PARM_TYPE(fw_cmd_doorbell, "int");
MODULE_PARM_DESC(fw_cmd_doorbell, "Non-zero: post commands by doorbell where firmware can");
module_param_cb(catas_reset_disable, &switch_ops, &mthca_params.catas_reset_disable, 0644);
__MODULE_PARM_TYPE(catas_reset_disable, "int");
MODULE_PARM_DESC(catas_reset_disable, "Non-zero: leave a failed card stopped");

#ifdef CONFIG_PCI_MSI
module_param_cb(msi_x, &switch_ops, &mthca_params.msi_x, 0444);
__MODULE_PARM_TYPE(msi_x, "int");
MODULE_PARM_DESC(msi_x, "Non-zero: prefer MSI-X to INTx");
#endif

#ifdef CONFIG_INFINIBAND_MTHCA_DEBUG
module_param_named(debug_level, mthca_params.debug_level, int, 0644);
MODULE_PARM_DESC(debug_level, "Above zero: log debug messages");
#endif

static void mthca_correct_param(const char *name, int *value, int right)
{
	if (*value != right)
		pr_warn("%s=%d is not usable, using %d\n", name, *value, right);
	*value = right;
}

static void mthca_correct_size(const char *name, int *value, int fallback)
{
	mthca_correct_param(name, value,
			    *value > 0 ? roundup_pow_of_two(min(*value, SZ_1G)) : fallback);
}

void mthca_params_correct(struct mthca_sizes *sizes)
{
	static const struct mthca_sizes usual = MTHCA_DEFAULT_SIZES;

	if (sizes->num_mtt <= 0)
		sizes->num_mtt_given = false;

	mthca_correct_size("num_qp", &sizes->num_qp, usual.num_qp);
	mthca_correct_size("rdb_per_qp", &sizes->rdb_per_qp, usual.rdb_per_qp);
	mthca_correct_size("num_cq", &sizes->num_cq, usual.num_cq);
	mthca_correct_size("num_mcg", &sizes->num_mcg, usual.num_mcg);
	mthca_correct_size("num_mpt", &sizes->num_mpt, usual.num_mpt);
	mthca_correct_size("num_mtt", &sizes->num_mtt, usual.num_mtt);
	mthca_correct_size("num_udav", &sizes->num_udav, usual.num_udav);
	if (sizes->log_mtts_per_seg < 1 || sizes->log_mtts_per_seg > MAX_LOG_MTTS_PER_SEG)
		mthca_correct_param("log_mtts_per_seg", &sizes->log_mtts_per_seg,
				    usual.log_mtts_per_seg);
}
