/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniHost: properties whose value is a set of names
 */

#include "qemu/osdep.h"
#include "unkind.h"

/* 0 if the name means nothing */
uint32_t ih_bit_of_name(const char *const *names, const char *name)
{
    for (unsigned i = 0; names[i]; i++) {
        if (!g_ascii_strcasecmp(name, names[i])) {
            return BIT(i);
        }
    }
    return 0;
}

char *ih_names_of_bits(const char *const *names, uint32_t bits,
                       const char *separator)
{
    GString *text = g_string_new("");

    for (unsigned i = 0; names[i]; i++) {
        if (bits & BIT(i)) {
            g_string_append_printf(text, "%s%s", text->len ? separator : "",
                                   names[i]);
        }
    }
    return g_string_free(text, false);
}
