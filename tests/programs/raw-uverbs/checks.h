/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the program can do; main.c says what each is for. */
#ifndef CHECKS_H
#define CHECKS_H

void check_refusals(const long *numbers);
void check_extension(const long *numbers);
void check_replies(const long *numbers);
void fuzz(const long *numbers);
void cycle_objects(const long *numbers);
void exhaust_tables(const long *numbers);
void hoard(const long *numbers);
void map_record_pages(const long *numbers);
void take_steps(const long *numbers);
void hold_huge_region(const long *numbers);
void hold_dmabuf_region(const long *numbers);
void use_second_vector(const long *numbers);

#endif
