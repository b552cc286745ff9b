/* How native functions are shown, with a symbol or without. The results come from malloc(). */
#pragma once

#include <stdint.h>

/* "memcpy" for "memcpy@@GLIBC_2.14", and "db::scan" for "_ZN2db4scanEi.cold". */
char *native_name_of_symbol(const char *symbol);

/* As it is: "main.cold" is a function of the package main. */
char *native_name_of_go_symbol(const char *symbol);

/* "libz.so.1+0x3a10" for an address in "/lib/libz.so.1 (deleted)". */
char *native_name_of_place(const char *path, uint64_t address);
