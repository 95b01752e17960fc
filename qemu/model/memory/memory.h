/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: host memory, table memory and address translation
 */

#ifndef HW_INFINIHOST_MEMORY_H
#define HW_INFINIHOST_MEMORY_H

#include "../unkind/unkind.h"

static inline gpointer ih_icm_key(uint64_t address)
{
    return GUINT_TO_POINTER(address >> IH_PAGE_SHIFT);
}

static inline unsigned ih_page_shift(const uint8_t *mpt)
{
    return IH_PAGE_SHIFT + ih_get(mpt, MPT_LOG_PAGES);
}

/* Which of a region's MTT entries translates @address */
static inline uint64_t ih_mtt_index(const uint8_t *mpt, uint64_t address)
{
    return (address >> ih_page_shift(mpt)) -
           (ih_get(mpt, MPT_START) >> ih_page_shift(mpt));
}

/* bus.c */
bool ih_bus_access(IHState *s, uint64_t address, void *buf, size_t size,
                   bool write);
uint64_t ih_bar_address(IHState *s, int bar);
uint64_t ih_memory_size(const IHState *s);

/* tables.c */
uint64_t ih_table_entry(const IHState *s, int table, uint32_t number);
const IHTable *ih_table_over(const IHState *s, uint64_t address, uint64_t size);
bool ih_table_access(IHState *s, const char *what, uint64_t address, void *buf,
                     size_t size, bool write);
bool ih_back(IHState *s, IHBacking *backing, const char *what,
             uint64_t address, uint64_t size);
bool ih_back_entry(IHState *s, IHBacking *backing, int table, uint32_t number);
void ih_unback(IHState *s, IHBacking *backing);
void ih_scribble_table(IHState *s, uint64_t address, uint64_t size);
void ih_scribble_bus(IHState *s, uint64_t address, uint64_t size);

typedef struct IHRecord {
    IHRecordType type;
    uint32_t number;
    uint64_t address;
} IHRecord;

bool ih_record_bind(IHState *s, IHBacking *backing, IHRecord *record,
                    uint32_t uar, uint32_t index);
bool ih_record_read(IHState *s, const IHRecord *record,
                    uint8_t bytes[RECORD_SIZE]);

typedef struct IHIcmPage {
    uint64_t bus_address;
    unsigned users;
    bool read_only;
} IHIcmPage;

IHIcmPage *ih_icm_page(IHState *s, uint64_t address);
void ih_icm_forget_users(IHState *s);

/* mtt.c */
uint64_t ih_mtt_entries(const uint8_t *mpt);
uint64_t ih_mtt_address(IHState *s, const uint8_t *mpt, uint64_t index);
bool ih_mtt_access(IHState *s, uint64_t address, uint8_t *entries, size_t size,
                   bool write);

/* cache.c */
bool ih_cache_find_mpt(IHState *s, uint32_t table_key, uint8_t *mpt);
void ih_cache_keep_mpt(IHState *s, const uint8_t *mpt);
bool ih_cache_read_mtt(IHState *s, const uint8_t *mpt, uint64_t index,
                       uint64_t address, uint8_t *entry);
void ih_cache_forget(IHState *s, uint32_t index);

/* read-back.c */
void ih_store_state(IHState *s, IHBacking *backing);
bool ih_back_context(IHState *s, IHBacking *backing, int table,
                     uint32_t number);
void ih_read_state_back(IHState *s, const IHBacking *backing);

/* translate.c */
typedef struct IHAccess {
    uint32_t key, pd;
    IHRights right;
    uint64_t address, size;
} IHAccess;

uint32_t ih_key_to_table(const IHState *s, uint32_t key);
bool ih_mpt_access(IHState *s, uint32_t index, uint8_t *mpt, bool write);
bool ih_memory_permits(IHState *s, const IHAccess *access);
bool ih_memory_read(IHState *s, const IHAccess *access, void *buf);
bool ih_memory_write(IHState *s, const IHAccess *access, const void *buf);
bool ih_payload_write(IHState *s, const IHAccess *access, const uint8_t *buf);
bool ih_window_bind(IHState *s, const IHAccess *region, uint32_t new_key);
void ih_window_unbind(IHState *s, const uint8_t *window);

#endif
