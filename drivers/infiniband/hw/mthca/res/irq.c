// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Interrupts, and which event queues exist. */
#include <linux/interrupt.h>

#include "res/hca.h"
#include "res/irq.h"

#define SRQ_EVENTS	GENMASK_ULL(MTHCA_EVENT_SRQ_LIMIT, MTHCA_EVENT_SRQ_FAULT)
#define ASYNC_EVENTS	(GENMASK_ULL(MTHCA_EVENT_PORT, MTHCA_EVENT_MIGRATED) | \
			 BIT_ULL(MTHCA_EVENT_ECC) | BIT_ULL(MTHCA_EVENT_BAD_REQUEST) | \
			 BIT_ULL(MTHCA_EVENT_BAD_ACCESS))

/* A card that misses the consumer index fires whenever it is armed, and would take a CPU. */
#define MAX_FALSE_ALARMS	1000

static void mthca_eq_arm_work(struct work_struct *work)
{
	struct mthca_eq *eq = container_of(work, struct mthca_eq, arm_work.work);

	mthca_arm_eqs(eq->hca, BIT(eq->eqn));
}

static irqreturn_t mthca_handle_msix(int irq, void *data)
{
	struct mthca_eq *eq = data;
	bool found = mthca_eq_drain(eq);

	if (!found && !eq->throttled && ++eq->false_alarms == MAX_FALSE_ALARMS) {
		eq->throttled = true;
		dev_warn(eq->hca->fw.dev, "EQ %u keeps interrupting with no event: slowing it\n",
			 eq->eqn);
	}
	if (!found && eq->throttled)
		schedule_delayed_work(&eq->arm_work, 1);
	else
		mthca_arm_eqs(eq->hca, BIT(eq->eqn));
	return IRQ_HANDLED;
}

/* Mem-free mode has no cause register, so there any EQ may have interrupted. */
static u32 mthca_interrupting_eqs(struct mthca_hca *hca)
{
	u32 eqns;

	if (hca->memfree)
		return U32_MAX;
	eqns = ioread32be(hca->fw.regs + MTHCA_REG_CAUSE);
	if (eqns)
		iowrite32be(eqns, hca->fw.regs + MTHCA_REG_CAUSE_CLEAR);
	return eqns;
}

static irqreturn_t mthca_handle_intx(int irq, void *data)
{
	struct mthca_hca *hca = data;
	unsigned long drained = 0;
	bool ours = false;
	u32 eqns;
	int i;

	/* First, so that an event which arrives from now on raises the line again. */
	iowrite32be(BIT(hca->int_pin % 32),
		    hca->clear_int + (hca->int_pin < 32 ? MTHCA_REG64_LOW : 0));

	eqns = mthca_interrupting_eqs(hca);
	for (i = 0; i < MTHCA_VECTOR_EXTRA; i++) {
		if (eqns & BIT(hca->eqs[i].eqn)) {
			ours |= mthca_eq_drain(&hca->eqs[i]);
			drained |= BIT(hca->eqs[i].eqn);
		}
	}
	mthca_arm_eqs(hca, drained);
	return IRQ_RETVAL(ours);
}

static unsigned int mthca_comp_vector_of(unsigned int vector)
{
	return vector == MTHCA_VECTOR_COMPLETION ? 0 : vector - MTHCA_VECTOR_EXTRA + 1;
}

/*
 * A CPU for each completion vector, nearest to the card first. It is only a hint, because
 * setting the affinity would override irqaffinity= and disturb isolated CPUs.
 */
static void mthca_hint_affinity(struct mthca_hca *hca, int irq, unsigned int comp_vector)
{
	unsigned int cpu = cpumask_local_spread(comp_vector, dev_to_node(hca->fw.dev));

	irq_update_affinity_hint(irq, cpumask_of(cpu));
}

static int mthca_request_vector(struct mthca_hca *hca, unsigned int vector)
{
	static const char * const names[MTHCA_VECTOR_EXTRA] = { "comp", "async", "cmd" };
	int irq = pci_irq_vector(hca->pdev, vector);
	struct mthca_eq *eq = &hca->eqs[vector];
	int err;

	if (vector < MTHCA_VECTOR_EXTRA)
		snprintf(eq->name, sizeof(eq->name), KBUILD_MODNAME "-%s@pci:%s", names[vector],
			 pci_name(hca->pdev));
	else
		snprintf(eq->name, sizeof(eq->name), KBUILD_MODNAME "-comp%u@pci:%s",
			 mthca_comp_vector_of(vector), pci_name(hca->pdev));

	INIT_DELAYED_WORK(&eq->arm_work, mthca_eq_arm_work);
	err = request_irq(irq, mthca_handle_msix, 0, eq->name, eq);
	if (err)
		return err;
	eq->irq = irq;
	if (vector == MTHCA_VECTOR_COMPLETION || vector >= MTHCA_VECTOR_EXTRA)
		mthca_hint_affinity(hca, irq, mthca_comp_vector_of(vector));
	return 0;
}

static int mthca_eq_create_with_irq(struct mthca_hca *hca, unsigned int vector)
{
	int err = mthca_eq_create(hca, vector);

	if (err || !hca->msix)
		return err;
	err = mthca_request_vector(hca, vector);
	if (err)
		mthca_eq_destroy(&hca->eqs[vector]);
	return err;
}

static void mthca_free_vector(struct mthca_eq *eq)
{
	if (eq->irq) {
		irq_update_affinity_hint(eq->irq, NULL);
		free_irq(eq->irq, eq);
		cancel_delayed_work_sync(&eq->arm_work);
	}
	eq->irq = 0;
}

void mthca_eq_close(struct mthca_eq *eq)
{
	mthca_free_vector(eq);
	mthca_eq_destroy(eq);
}

static void mthca_close_eqs(struct mthca_hca *hca)
{
	unsigned int vector = hca->vectors;

	while (vector--)
		mthca_eq_close(&hca->eqs[vector]);
}

static int mthca_open_eqs(struct mthca_hca *hca)
{
	int i, err = 0;

	for (i = 0; i < MTHCA_VECTOR_EXTRA && !err; i++)
		err = mthca_eq_create_with_irq(hca, i);
	if (!err && !hca->msix) {
		snprintf(hca->intx_name, sizeof(hca->intx_name), KBUILD_MODNAME "@pci:%s",
			 pci_name(hca->pdev));
		err = request_irq(pci_irq_vector(hca->pdev, 0), mthca_handle_intx, IRQF_SHARED,
				  hca->intx_name, hca);
	}
	if (err)
		mthca_close_eqs(hca);
	return err;
}

static u64 mthca_async_events(const struct mthca_hca *hca)
{
	return ASYNC_EVENTS | (hca->limits.caps & MTHCA_CAP_SRQ ? SRQ_EVENTS : 0);
}

/* A failure does no harm, as the card is about to be closed. */
static void mthca_unmap_events(struct mthca_hca *hca, unsigned int vector, u64 events)
{
	mthca_cmd_unmap_eq(&hca->fw, hca->eqs[vector].eqn, events);
}

/* A new EQ is armed by its context already, but stock arms it again, and so do we. */
static void mthca_arm_new_eq(struct mthca_hca *hca, unsigned int vector)
{
	mthca_arm_eqs(hca, BIT(hca->eqs[vector].eqn));
}

/*
 * Looks for an answer whose interrupt was lost. If there is one, the EQ has fired, and
 * must be armed again.
 */
static void mthca_poll_command_eq(struct mthca_fw *fw)
{
	struct mthca_hca *hca = container_of(fw, struct mthca_hca, fw);
	struct mthca_eq *eq = &hca->eqs[MTHCA_VECTOR_COMMAND];

	if (!mthca_eq_poll(eq))
		return;
	dev_warn_ratelimited(fw->dev, "a command has completed without its interrupt\n");
	mthca_arm_eqs(hca, BIT(eq->eqn));
}

static int mthca_connect_events(struct mthca_hca *hca)
{
	int i, err;

	err = mthca_cmd_map_eq(&hca->fw, hca->eqs[MTHCA_VECTOR_ASYNC].eqn, mthca_async_events(hca));
	if (err)
		return err;
	err = mthca_cmd_map_eq(&hca->fw, hca->eqs[MTHCA_VECTOR_COMMAND].eqn, MTHCA_COMMAND_EVENTS);
	if (err)
		goto unmap_async;
	for (i = MTHCA_VECTOR_EXTRA - 1; i >= 0; i--)
		mthca_arm_new_eq(hca, i);
	err = mthca_fw_use_events(&hca->fw, hca->answers.fw.log_max_commands);
	if (!err)
		return 0;

	mthca_unmap_events(hca, MTHCA_VECTOR_COMMAND, MTHCA_COMMAND_EVENTS);
unmap_async:
	mthca_unmap_events(hca, MTHCA_VECTOR_ASYNC, mthca_async_events(hca));
	return err;
}

/* The EQs stay as they are. */
void mthca_free_irqs(struct mthca_hca *hca)
{
	unsigned int vector;

	if (!hca->msix)
		free_irq(pci_irq_vector(hca->pdev, 0), hca);
	for (vector = 0; vector < hca->vectors; vector++)
		mthca_free_vector(&hca->eqs[vector]);
}

static void mthca_release_interrupts(struct mthca_hca *hca)
{
	mthca_free_irqs(hca);
	mthca_close_eqs(hca);
}

static int mthca_setup_irqs(struct mthca_hca *hca)
{
	int err;

	err = mthca_open_eqs(hca);
	if (err)
		return err;
	err = mthca_connect_events(hca);
	if (err)
		mthca_release_interrupts(hca);
	return err;
}

static int mthca_setup_intx(struct mthca_hca *hca)
{
	int err;

	if (hca->int_pin >= MTHCA_EQC_PINS ||
	    pci_alloc_irq_vectors(hca->pdev, 1, 1, PCI_IRQ_INTX) < 0) {
		dev_err(hca->fw.dev, "no interrupt: neither MSI-X nor INTx is available\n");
		return -ENODEV;
	}
	hca->msix = false;
	hca->vectors = MTHCA_VECTOR_EXTRA;
	err = mthca_setup_irqs(hca);
	if (err == -ETIMEDOUT)
		dev_err(hca->fw.dev, "no interrupt arrives on IRQ %d: check its routing\n",
			hca->pdev->irq);
	return err;
}

/* Cannot fail, as INTx may yet work. The vectors are freed after the card is closed. */
int mthca_enable_msix(struct mthca_hca *hca)
{
	u32 most = min(MTHCA_VECTOR_EXTRA + num_online_cpus() - 1,
		       MTHCA_NUM_EQS - hca->tables[MTHCA_TABLE_EQC].reserved);
	int vectors;

	if (!mthca_params.msi_x)
		return 0;
	if (!mthca_may_use(hca, MTHCA_EXTRA_VECTORS))
		most = MTHCA_VECTOR_EXTRA;

	vectors = pci_alloc_irq_vectors(hca->pdev, MTHCA_VECTOR_EXTRA, most, PCI_IRQ_MSIX);
	if (vectors > 0) {
		hca->msix = true;
		hca->vectors = vectors;
	}
	return 0;
}

int mthca_start_events(struct mthca_hca *hca)
{
	int i, err;

	hca->fw.poll_events = mthca_poll_command_eq;
	mutex_init(&hca->eq_lock);
	for (i = 0; i < MTHCA_NUM_EQS; i++)
		spin_lock_init(&hca->eqs[i].lock);

	if (hca->msix) {
		err = mthca_setup_irqs(hca);
		if (err != -ETIMEDOUT || mthca_fw_dead(&hca->fw))
			return err;
		dev_warn(hca->fw.dev, "MSI-X interrupts do not arrive, trying INTx\n");
		pci_free_irq_vectors(hca->pdev);
	}
	return mthca_setup_intx(hca);
}

void mthca_stop_events(struct mthca_hca *hca)
{
	mthca_fw_use_polling(&hca->fw);
	mthca_unmap_events(hca, MTHCA_VECTOR_ASYNC, mthca_async_events(hca));
	mthca_unmap_events(hca, MTHCA_VECTOR_COMMAND, MTHCA_COMMAND_EVENTS);
	mthca_release_interrupts(hca);
}

/* Creates and arms the EQ of an extra completion vector. */
int mthca_eq_open(struct mthca_hca *hca, unsigned int vector)
{
	int err = mthca_eq_create_with_irq(hca, vector);

	if (!err)
		mthca_arm_new_eq(hca, vector);
	return err;
}

/**
 * mthca_eq_get() - choose the EQ for a new CQ
 * @hca: the card
 * @comp_vector: the consumer's completion vector
 * @cq_index: the CQ's index
 *
 * The EQ of an extra vector is created on first use. If it is full, the CQ gets
 * the EQ of vector 0.
 *
 * Context: Process context. Takes &mthca_hca.eq_lock, and may run commands.
 * Return: The EQ, to be released with mthca_eq_put(), or an ERR_PTR().
 */
struct mthca_eq *mthca_eq_get(struct mthca_hca *hca, unsigned int comp_vector, u32 cq_index)
{
	u32 vector = comp_vector ? MTHCA_VECTOR_EXTRA + comp_vector - 1 : MTHCA_VECTOR_COMPLETION;
	struct mthca_eq *eq = &hca->eqs[vector];
	int err;

	guard(mutex)(&hca->eq_lock);
	if (!eq->entries) {
		err = mthca_eq_open(hca, vector);
		if (err)
			return ERR_PTR(err);
	}
	if (!mthca_eq_has_room(eq))
		eq = &hca->eqs[MTHCA_VECTOR_COMPLETION];
	eq->cqs++;
	WRITE_ONCE(hca->cq_vectors[cq_index], eq - hca->eqs);
	return eq;
}

/* For a CQ that has left its lookup table. Waits for a handler that may have found it. */
void mthca_eq_put(struct mthca_eq *eq, u32 cq_index)
{
	WRITE_ONCE(eq->hca->cq_vectors[cq_index], MTHCA_VECTOR_ASYNC);
	mthca_eq_sync(eq);
	guard(mutex)(&eq->hca->eq_lock);
	eq->cqs--;
}
