/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Tracepoints for firmware commands and events. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM mthca

#if !defined(MTHCA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MTHCA_TRACE_H

#include <linux/device.h>
#include <linux/tracepoint.h>

#define MTHCA_TRACE_NAME_LEN	16

TRACE_EVENT(mthca_command,
	    TP_PROTO(const struct device *dev, u16 opcode, u8 op_modifier, u32 modifier,
		     u16 token),
	    TP_ARGS(dev, opcode, op_modifier, modifier, token),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME_LEN)
			     __field(u32, modifier)
			     __field(u16, opcode)
			     __field(u16, token)
			     __field(u8, op_modifier)),
	    TP_fast_assign(strscpy_pad(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME_LEN);
			   __entry->modifier = modifier;
			   __entry->opcode = opcode;
			   __entry->token = token;
			   __entry->op_modifier = op_modifier;),
	    TP_printk("%s opcode=%#x op_modifier=%u modifier=%#x token=%#x", __entry->dev,
		      __entry->opcode, __entry->op_modifier, __entry->modifier, __entry->token)
);

TRACE_EVENT(mthca_command_done,
	    TP_PROTO(const struct device *dev, u16 opcode, u16 token, u8 status, int err),
	    TP_ARGS(dev, opcode, token, status, err),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME_LEN)
			     __field(int, err)
			     __field(u16, opcode)
			     __field(u16, token)
			     __field(u8, status)),
	    TP_fast_assign(strscpy_pad(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME_LEN);
			   __entry->err = err;
			   __entry->opcode = opcode;
			   __entry->token = token;
			   __entry->status = status;),
	    TP_printk("%s opcode=%#x token=%#x status=%#x err=%d", __entry->dev,
		      __entry->opcode, __entry->token, __entry->status, __entry->err)
);

TRACE_EVENT(mthca_event,
	    TP_PROTO(const struct device *dev, u8 eqn, u8 type, u8 subtype, u32 object),
	    TP_ARGS(dev, eqn, type, subtype, object),
	    TP_STRUCT__entry(__array(char, dev, MTHCA_TRACE_NAME_LEN)
			     __field(u32, object)
			     __field(u8, eqn)
			     __field(u8, type)
			     __field(u8, subtype)),
	    TP_fast_assign(strscpy_pad(__entry->dev, dev_name(dev), MTHCA_TRACE_NAME_LEN);
			   __entry->object = object;
			   __entry->eqn = eqn;
			   __entry->type = type;
			   __entry->subtype = subtype;),
	    TP_printk("%s eqn=%u type=%#x subtype=%u object=%#x", __entry->dev,
		      __entry->eqn, __entry->type, __entry->subtype, __entry->object)
);

#endif /* MTHCA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
