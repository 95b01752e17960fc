/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: faults that QMP can inject
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/cutils.h"
#include "pci.h"

#define ERROR_DETAIL 0xdeadca7a

/* Exactly @count numbers, with colons between them */
static bool parse_numbers(const char *text, uint32_t *numbers, unsigned count)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", -1);

    if (g_strv_length(parts) != count) {
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        if (qemu_strtoui(g_strstrip(parts[i]), NULL, 0, &numbers[i])) {
            return false;
        }
    }
    return true;
}

static void set_answers(Object *obj, const char *text, Error **errp)
{
    g_autoptr(GArray) answers = g_array_new(false, false,
                                            sizeof(IHBentAnswer));
    g_auto(GStrv) items = g_strsplit(text, "/", -1);
    IHState *s = INFINIHOST(obj);

    for (char **item = items; *item; item++) {
        uint32_t n[3];

        if (!parse_numbers(*item, n, ARRAY_SIZE(n)) || n[1] % 4 ||
            n[1] >= IH_MAILBOX_SIZE) {
            error_setg(errp, "'%s' is not OPCODE:WORD-OFFSET:VALUE", *item);
            return;
        }
        g_array_append_val(answers, ((IHBentAnswer) { n[0], n[1], n[2] }));
    }
    g_array_unref(s->faults.answers);
    s->faults.answers = g_steal_pointer(&answers);
}

static void inject_event(Object *obj, const char *text, Error **errp)
{
    g_auto(GStrv) items = g_strsplit(text, "/", -1);
    uint8_t eqe[ENTRY_SIZE] = { 0 };
    uint32_t n[3], word[2];

    if (!*items || !parse_numbers(*items, n, ARRAY_SIZE(n)) || n[0] >= IH_EQS ||
        n[1] > UINT8_MAX) {
        error_setg(errp, "'%s' is not EQN:TYPE:NUMBER", text);
        return;
    }
    ih_set(eqe, EQE_NUMBER, n[2]);
    for (char **item = items + 1; *item; item++) {
        if (!parse_numbers(*item, word, ARRAY_SIZE(word)) || word[0] % 4 ||
            word[0] >= ENTRY_SIZE - 4) {
            error_setg(errp, "inject-event: '%s' is not WORD-OFFSET:VALUE",
                       *item);
            return;
        }
        stl_be_p(eqe + word[0], word[1]);
    }
    ih_set(eqe, EQE_TYPE, n[1]);
    ih_eq_push(INFINIHOST(obj), n[0], eqe);
}

static char *get_hold(Object *obj, Error **errp)
{
    const IHCommandInfo *info = INFINIHOST(obj)->faults.hold_command;

    return g_strdup(info ? info->name : "");
}

static void set_hold(Object *obj, const char *name, Error **errp)
{
    /* From the class, since a card option is set before realize */
    const IHVariant *variant = INFINIHOST_GET_CLASS(obj)->variant;
    const IHCommandInfo *info = ih_command_named(variant, name);

    if (*name && !info) {
        error_setg(errp, "hold-command: an %s has no command named '%s'",
                   variant->type, name);
        return;
    }
    ih_command_hold(INFINIHOST(obj), info);
}

/* Queues stop, but commands are still answered */
static void inject_catastrophe(Object *obj, Visitor *v, const char *name,
                               void *opaque, Error **errp)
{
    IHState *s = INFINIHOST(obj);
    uint8_t cause;

    if (visit_type_uint8(v, name, &cause, errp)) {
        s->chip.halted = true;
        ih_set(s->chip.error_buffer, ERROR_BUFFER_CAUSE, cause);
        ih_set(s->chip.error_buffer, ERROR_BUFFER_DETAIL, ERROR_DETAIL);
    }
}

static void fail_cq(Object *obj, Visitor *v, const char *name, void *opaque,
                    Error **errp)
{
    IHState *s = INFINIHOST(obj);
    uint32_t number;
    IHCQ *cq;

    if (!visit_type_uint32(v, name, &number, errp)) {
        return;
    }
    cq = ih_cq_find(s, number);
    if (!cq) {
        error_setg(errp, "%s: there is no CQ 0x%x", name, number);
        return;
    }
    ih_cq_fail(s, cq, RING_WRITE_FAILED);
}

static void visit_flag(Object *obj, Visitor *v, const char *name, void *flag,
                       Error **errp)
{
    visit_type_bool(v, name, flag, errp);
}

static void visit_size(Object *obj, Visitor *v, const char *name, void *size,
                       Error **errp)
{
    visit_type_size(v, name, size, errp);
}

static void visit_percent(Object *obj, Visitor *v, const char *name,
                          void *opaque, Error **errp)
{
    uint8_t *stored = opaque, percent = *stored;

    if (!visit_type_uint8(v, name, &percent, errp)) {
        return;
    }
    if (percent > 100) {
        error_setg(errp, "%s is at most 100", name);
        return;
    }
    *stored = percent;
}

static void visit_cable(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    IHPort *port = opaque;
    bool plugged = port->link.plugged;

    if (visit_type_bool(v, name, &plugged, errp)) {
        ih_link_plug(port, plugged);
    }
}

static void set_cable_fault(Object *obj, Visitor *v, const char *name,
                            void *opaque, Error **errp)
{
    g_autofree char *setting = NULL, *error = NULL;
    IHPort *port = opaque;
    uint32_t offer = ih_training_offer(&port->agent);

    if (!visit_type_str(v, name, &setting, errp)) {
        return;
    }
    error = ih_fault_set(&port->fault, &port->counters, false, setting);
    if (error) {
        error_setg(errp, "%s", error);
    } else if (offer != ih_training_offer(&port->agent) && port->opened) {
        ih_link_train(port);
    }
}

static void add(IHState *s, const char *name, const char *type,
                ObjectPropertyAccessor *visit, void *opaque)
{
    object_property_add(OBJECT(s), name, type, visit, visit, NULL, opaque);
}

void ih_faults_init(IHState *s)
{
    const ObjectPropertyFlags rw = OBJ_PROP_FLAG_READWRITE;
    IHFaults *f = &s->faults;
    Object *obj = OBJECT(s);

    f->fail_status = STATUS_INTERNAL_ERR;
    f->mute_msix_from = IH_MSIX_VECTORS;
    f->page_limit = IH_PAGE_SIZE * BIT_ULL(MPT_MAX_LOG_PAGES);
    f->icm_limit = IH_MAX_ICM;
    f->answers = g_array_new(false, false, sizeof(IHBentAnswer));

    add(s, "drop-percent", "uint8", visit_percent, &f->drop_percent);
    add(s, "link1-up", "bool", visit_cable, &s->ports[0]);
    add(s, "link2-up", "bool", visit_cable, &s->ports[1]);
    add(s, "mute-msix", "bool", visit_flag, &f->mute_msix);
    add(s, "mute-intx", "bool", visit_flag, &f->mute_intx);
    add(s, "fail-next-cqe", "bool", visit_flag, &f->fail_cqe);
    add(s, "fail-nop-wqes", "bool", visit_flag, &f->fail_nop_wqes);
    add(s, "corrupt-writes", "bool", visit_flag, &f->corrupt_writes);
    add(s, "mtt-page-limit", "size", visit_size, &f->page_limit);
    add(s, "icm-limit", "size", visit_size, &f->icm_limit);
    object_property_add_uint8_ptr(obj, "mute-msix-from", &f->mute_msix_from,
                                  rw);
    object_property_add_uint32_ptr(obj, "lose-command-interrupts",
                                   &f->lost_command_interrupts, rw);
    object_property_add_uint32_ptr(obj, "firmware-busy-ms", &f->busy_ms, rw);
    object_property_add_uint32_ptr(obj, "firmware-silent", &f->silent_resets,
                                   rw);
    object_property_add_uint32_ptr(obj, "firmware-delay-ms", &f->delay_ms, rw);
    object_property_add_uint32_ptr(obj, "fail-command", &f->fail_command, rw);
    object_property_add_uint8_ptr(obj, "fail-status", &f->fail_status, rw);
    object_property_add_uint64_ptr(obj, "poison-bytes", &f->poison_bytes, rw);
    object_property_add_str(obj, "hold-command", get_hold, set_hold);
    object_property_add_str(obj, "bend-answers", NULL, set_answers);
    object_property_add_str(obj, "inject-event", NULL, inject_event);
    object_property_add(obj, "catastrophic-error", "uint8", NULL,
                        inject_catastrophe, NULL, NULL);
    object_property_add(obj, "link1-fault", "string", NULL, set_cable_fault,
                        NULL, &s->ports[0]);
    object_property_add(obj, "link2-fault", "string", NULL, set_cable_fault,
                        NULL, &s->ports[1]);
    object_property_add(obj, "fail-cq", "uint32", NULL, fail_cq, NULL, NULL);
}

/* What the chip's reset register cures */
void ih_faults_reset(IHState *s)
{
    s->faults.delay_ms = s->faults.busy_ms = 0;
    if (s->faults.silent_resets) {
        s->faults.silent_resets--;
    }
}
