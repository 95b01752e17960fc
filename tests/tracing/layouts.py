# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The hardware reference's layouts, under its names for the fields.

A field is `OFFSET/BITS=NAME`: a word's offset in hexadecimal, and `HIGH:LOW`,
one bit, or a count of bytes such as `8B`. A mark after the name says that the
value is not always compared as it stands:

  #  an address, key or number: only whether it is 0 counts
  ?  the same, but only where the order of events is left to timing
  ~  a position or count, which is ignored where the order is left to timing
  !  never compared: a payload, or what the caller chose freely
"""

import re
from typing import NamedTuple


class Field(NamedTuple):
    name: str
    start: int      # in bits, from the top of the first byte
    width: int
    mark: str


Layout = list[Field]


def layout(text: str, at: int = 0, prefix: str = "") -> Layout:
    fields = []
    for item in text.split():
        match = re.fullmatch(r"(\w+)/(?:(\d+)B|(\d+):?(\d*))=(\w+)(\W?)", item)
        assert match, item
        offset, size, high, low, name, mark = match.groups()
        start = 8 * (at + int(offset, 16))
        if size:
            width = 8 * int(size)
        else:
            start += 31 - int(high)
            width = int(high) - int(low or high) + 1
        fields.append(Field(prefix + name, start, width, mark))
    return fields


# Commands

HCR = layout("""18/31:24=status 18/23=go 18/22=e 18/15:12=op_modifier
    18/11:0=opcode c/8B=out_param#""")
POLLED_TOKEN = layout("14/31:16=token")
EVENT_TOKEN = layout("14/31:16=token!")
IMMEDIATE = layout("0/8B=in_param")
POINTER = layout("0/8B=in_param#")
MODIFIER = layout("8/31:0=in_modifier")
OBJECT = layout("8/31:24=in_modifier 8/23:0=number#")
MAD_MODIFIER = layout("8/31:16=in_modifier# 8/7:0=port")
MTT_COUNT = layout("8/31:1=in_modifier# 8/0=odd_count")

# A size is taken out of the low bits of its base before the base is read.
TABLE_SIZES = [
    field for table, word in dict(
        qpc=0x34, eec=0x44, srqc=0x4c, cqc=0x54, eqc=0x84).items()
    for field in layout("0/4:0=log", word, f"{table}.")]
INIT_HCA = TABLE_SIZES + layout("""c/0=key_opt 14/5=rph 14/4=sph 14/3=ce
    14/1=he 14/0=udp
    30/8B=qpc_base 40/8B=eec_base 48/8B=srqc_base 50/8B=cqc_base
    60/8B=eqpc_base 70/8B=eeec_base 80/8B=eqc_base 90/8B=rdb_base
    c0/8B=mc_base d0/15:0=log_mc_entry_sz d4/16:0=mc_hash_sz
    d8/4:0=log_mc_table_sz f0/8B=mpt_base f8/18:16=mtt_seg_sz
    f8/5:0=log_mpt_sz 100/8B=mtt_base 128/21:16=log_uarc_sz
    128/11:8=log_max_uars 128/7:0=uar_page_sz 130/8B=uar_scratch_base
    138/8B=uar_context_base""")
INIT_IB = layout("""0/18=sig 0/17=ng 0/16=g0 0/15:12=mtu_cap
    0/11:8=port_width_cap 0/7:4=vl_cap 4/15:0=max_gid 8/15:0=max_pkey""")
SET_IB = layout("0/18=sig 0/0=rqk 4/31:0=capability_mask")
MAP_ENTRY = layout("0/8B=va# c/5:0=log2size") + [Field("pa", 64, 52, "#")]
MTT_ENTRY = layout("4/0=present") + [Field("ptag", 0, 52, "#")]
WRITE_MTT = layout("0/8B=mtt_addr#")

MPT = layout("""0/31:28=status 0/17=m_io 0/15=eb 0/14=a 0/13=rw 0/12=rr 0/11=lw
    0/10=lr 0/9=pa 0/8=region 4/4:0=page_size 8/31:0=key# c/23:0=pd#
    10/8B=start# 18/8B=length 20/31:0=lkey# 24/31:0=win_cnt
    28/31:0=win_cnt_limit 2c/8B=mtt_addr# 34/31:0=mtt_sz""")
EQ = """0/31:28=status 0/27:24=owner 0/18=tr 0/17=oi 0/11:8=st 4/8B=start#
    c/28:24=log_eq_size c/23:0=usr_page# 14/7:0=intr 1c/31:0=lkey#
    28/31:0=consumer_index 2c/31:0=producer_index """
TAVOR_EQ, MEMFREE_EQ = layout(EQ + "10/23:0=pd#"), layout(EQ + "18/23:0=pd#")
CQ = layout("""0/31:28=status 0/18=tr 0/17=oi 0/11:8=st 4/8B=start#
    c/28:24=log_size c/23:0=usr_page# 10/7:0=error_eqn 14/7:0=comp_eqn
    18/23:0=pd# 1c/31:0=lkey# 28/31:0=consumer 2c/31:0=producer 30/23:0=cqn#
    34/31:0=ci_db_index# 38/31:0=arm_db_index#""")
TAVOR_SRQ = layout("""0/31:0=wqe_base_h# 4/31:6=next_wqe 4/5:0=ds 8/23:0=pd#
    c/31:0=lkey# 10/23:0=uar# 14/31:16=lwm""")
MEMFREE_SRQ = layout("""0/27:24=log_size 0/23:0=srqn# 4/31:0=lkey#
    8/31:0=db_index# c/31:29=log_stride c/23:0=usr_page# 10/31:0=wqe_base_h#
    14/31:6=first_wqe 18/23:0=pd# 1c/31:16=lwm""")

ROUTE = """0/25:24=port 4/23=g 4/22:16=path_bits 4/15:0=rlid?
    8/21:16=mgid_index 8/10:8=static_rate 8/7:0=hop_limit c/31:28=sl
    c/27:20=tclass c/19:0=flow_label 10/16B=rgid? """
PATH = ROUTE + "0/6:0=pkey_index 4/31:29=rnr_retry 8/31:27=ack_timeout"
AV = ROUTE + "0/23:0=pd# 8/13:12=msg"
QP = layout("0/31:0=mask") + layout(PATH, 0x28, "primary.") + layout(
    PATH, 0x48, "alternate.") + layout("""0/31:28=state 0/18:16=st
    0/12:11=pm_state 0/8=de 4/3:0=sched_queue 8/31:29=mtu 8/28:24=msg_max
    8/22:19=log_rq_size 8/18:16=log_rq_stride 8/14:11=log_sq_size
    8/10:8=log_sq_stride 8/4=rlky 8/3:0=sched_queue c/23:0=usr_page#
    10/23:0=local_qpn# 14/23:0=remote_qpn# 64/23:0=pd# 68/31:0=wqe_base_h#
    6c/31:0=wqe_lkey# 70/31:28=ack_req_freq 70/27:24=flight_lim
    70/23:21=sra_max 70/18:16=retry_count 70/15=sre 70/14=swe 70/13=sae
    70/4=sic 70/3=ssc 78/23:0=next_send_psn~ 7c/23:0=cqn_snd#
    80/31:6=snd_wqe_base_l 84/31:0=snd_db_index# 90/23:21=rra_max 90/15=rre
    90/14=rwe 90/13=rae 90/4=ric 90/3=rsc 94/28:24=min_rnr_nak
    94/23:0=next_rcv_psn~ 98/31:0=ra_buff_indx# 9c/23:0=cqn_rcv#
    a0/31:6=rcv_wqe_base_l a4/31:0=rcv_db_index# a8/31:0=q_key ac/24=srq
    ac/23:0=srqn#""", 8)

MGM = layout("0/31:6=next# 10/16B=mgid?") + [
    field for slot in range(56) for field in
    layout("0/31=valid 0/23:0=qpn#", 0x20 + 4 * slot, f"member{slot}.")]
MGID = layout("0/16B=mgid?")
OWN_MAD = layout("""0/31:24=BaseVersion 0/23:16=MgmtClass 0/15:8=ClassVersion
    0/7:0=Method 10/31:16=AttributeID 14/31:0=AttributeModifier""")
RELAYED_MAD = layout("""0/256B=MAD! 100/23:0=my_qpn 108/23:0=rqpn#
    10c/31:28=sl 10c/23=g 10c/22:16=path_bits 10c/15:0=rlid#
    110/15:0=pkey_index 140/40B=GRH#""")

# Doorbells and their records

FIRST_WQE = "0/5=f 0/4:0=nopcode 4/31:8=qpn# 4/5:0=nds "
TAVOR_SEND = layout(FIRST_WQE + "0/31:6=nda~")
MEMFREE_SEND = layout(FIRST_WQE + "0/31:24=wqe_cnt 0/23:8=wqe_counter~")
RECEIVE = layout("0/31:6=nda~ 0/5:0=nds 4/31:8=qpn# 4/7:0=credits")
TAVOR_CQ_ARM = layout("0/31:24=cmd 0/23:0=cqn# 4/31:0=param")
TAVOR_CQ_ADVANCE = layout("0/31:24=cmd 0/23:0=cqn# 4/31:0=param~")
MEMFREE_CQ = layout("0/29:28=cmd_sn~ 0/26:24=cmd 0/23:0=cqn# 4/31:0=param~")
EQ_DOORBELL = layout("0/31:24=cmd 0/5:0=eqn 4/31:0=param#")
EQ_CONSUMER = layout("0/31:24=cmd 0/5:0=eqn 4/31:0=param~")
RECORD = """0/31:0=counter~ 4/31:8=number# 4/7:5=type 4/4:3=cmd_sn~
    4/2:0=cmd"""

# Work queue entries

LINK = "0/31:6=NDA~ 0/4:0=nopcode 4/7=DBD 4/6=F 4/5:0=NDS"
OWN_LINK = "0/31:6=NDA~ 0/4:0=nopcode~ 4/7=DBD~ 4/6=F~ 4/5:0=NDS~ "
SEND_HEADER = layout(OWN_LINK + """8/7=SO 8/5=tcp_udp 8/4=ip 8/3=C 8/2=E 8/1=S
    8/0=one c/31:0=imm""")
MLX_HEADER = layout(OWN_LINK + """8/17=v15 8/16=slr 8/15:12=static_rate
    8/11:8=sl 8/5:4=icrc 8/3=c 8/2=e c/31:16=rlid# c/15:0=vcrc""")
RECEIVE_HEADER = layout("""0/31:6=NDA~ 0/0=one 4/7=DBD 4/5:0=NDS~ 8/3=C 8/2=E
    c/31:0=unused#""")
REMOTE = layout("10/8B=address# 18/31:0=rkey#")
ATOMIC = REMOTE + layout("20/8B=swap_add 28/8B=compare")
BIND = layout("""10/31=a 10/30=rw 10/29=rr 18/31:0=new_rkey#
    1c/31:0=region_lkey# 20/8B=start# 28/8B=length""")
UD = "30/23:0=dest_qpn# 34/31:0=q_key "
TAVOR_UD = layout(UD + "14/31:0=av_lkey# 18/8B=av_address#")
MEMFREE_UD = layout(UD) + layout(AV, 0x10, "av.")
DATA = "0/31=inline 0/30:0=byte_count? 4/31:0=lkey# 8/8B=address#"
INLINE = "0/31=inline 0/9:0=byte_count"

# The headers that software builds for a special QP

LRH = layout("""0/31:28=VL 0/23:20=SL 0/17:16=LNH 0/15:0=DLID# 4/26:16=PktLen
    4/15:0=SLID#""", prefix="LRH.")
GRH = layout("""0/31:28=IPVer 0/27:20=TClass 0/19:0=FlowLabel 4/31:16=PayLen
    4/15:8=NxtHdr 4/7:0=HopLmt 8/16B=SGID 18/16B=DGID""", 8, "GRH.")
TRANSPORT = """0/31:24=opcode 0/23=SE 0/15:0=P_Key 4/23:0=DestQP 8/23:0=PSN~
    c/31:0=Q_Key 10/23:0=SrcQP 14/256B=MAD!"""
