// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* "devlink dev info", and a health reporter through which recovery runs. */
#include <net/devlink.h>

#include "card.h"

static int mthca_devlink_info_get(struct devlink *devlink, struct devlink_info_req *req,
				  struct netlink_ext_ack *extack)
{
	struct mthca_card *card = *(struct mthca_card **)devlink_priv(devlink);
	char firmware[IB_FW_VERSION_NAME_MAX];
	int err;

	guard(mutex)(&card->lock);
	mthca_format_version(card->history.firmware, firmware);
	err = devlink_info_version_fixed_put(req, DEVLINK_INFO_VERSION_GENERIC_ASIC_ID,
					     card->chip->name);
	if (err)
		return err;
	err = devlink_info_version_fixed_put(req, DEVLINK_INFO_VERSION_GENERIC_BOARD_ID,
					     card->history.board_id);
	if (err)
		return err;
	return devlink_info_version_running_put(req, DEVLINK_INFO_VERSION_GENERIC_FW, firmware);
}

static const struct devlink_ops mthca_devlink_ops = { .info_get = mthca_devlink_info_get };

/* Only the driver's own reports come with a context. */
static int mthca_reporter_recover(struct devlink_health_reporter *reporter, void *context,
				  struct netlink_ext_ack *extack)
{
	int err = mthca_card_restart(devlink_health_reporter_priv(reporter), context);

	if (err == -EBUSY)
		NL_SET_ERR_MSG_MOD(extack, "The card is stopped until its PCI bus has recovered");
	return err;
}

static int mthca_reporter_dump(struct devlink_health_reporter *reporter, struct devlink_fmsg *fmsg,
			       void *context, struct netlink_ext_ack *extack)
{
	struct mthca_card *card = devlink_health_reporter_priv(reporter);
	u32 i;

	guard(mutex)(&card->lock);
	devlink_fmsg_string_pair_put(fmsg, "cause",
				     card->history.cause[0] ? card->history.cause : "none");
	devlink_fmsg_arr_pair_nest_start(fmsg, "error_buffer");
	for (i = 0; i < card->history.error_words; i++)
		devlink_fmsg_u32_put(fmsg, card->history.error_report[i]);
	devlink_fmsg_arr_pair_nest_end(fmsg);
	return 0;
}

static int mthca_reporter_diagnose(struct devlink_health_reporter *reporter,
				   struct devlink_fmsg *fmsg, struct netlink_ext_ack *extack)
{
	struct mthca_card *card = devlink_health_reporter_priv(reporter);
	const char *state = "stopped";

	guard(mutex)(&card->lock);
	if (card->dev)
		state = mthca_fw_dead(&card->dev->hca.fw) ? "dead" : "running";
	devlink_fmsg_string_pair_put(fmsg, "state", state);
	if (card->history.cause[0])
		devlink_fmsg_string_pair_put(fmsg, "last_cause", card->history.cause);
	return 0;
}

static const struct devlink_health_reporter_ops mthca_reporter_ops = {
	.name = "fw_fatal",
	.recover = mthca_reporter_recover,
	.dump = mthca_reporter_dump,
	.diagnose = mthca_reporter_diagnose,
};

int mthca_devlink_register(struct mthca_card *card)
{
	card->devlink = devlink_alloc(&mthca_devlink_ops, sizeof(struct mthca_card *),
				      &card->pdev->dev);
	if (!card->devlink)
		return -ENOMEM;
	*(struct mthca_card **)devlink_priv(card->devlink) = card;

	card->reporter = devlink_health_reporter_create(card->devlink, &mthca_reporter_ops, card);
	if (IS_ERR(card->reporter)) {
		devlink_free(card->devlink);
		return PTR_ERR(card->reporter);
	}
	devlink_register(card->devlink);
	return 0;
}

void mthca_devlink_unregister(struct mthca_card *card)
{
	devlink_unregister(card->devlink);
	devlink_health_reporter_destroy(card->reporter);
	devlink_free(card->devlink);
}

void mthca_devlink_report(struct mthca_card *card, const char *cause)
{
	/* Wait for a manual recovery to be marked as done, or this report would be dropped. */
	devl_lock(card->devlink);
	devl_unlock(card->devlink);
	devlink_health_report(card->reporter, cause, card);
}

void mthca_devlink_set_health(struct mthca_card *card, bool healthy)
{
	devlink_health_reporter_state_update(card->reporter,
					     healthy ? DEVLINK_HEALTH_REPORTER_STATE_HEALTHY :
						       DEVLINK_HEALTH_REPORTER_STATE_ERROR);
}
