/*
 * D's mangled names, made readable. They are untrusted. Any thread may call it.
 *
 * libiberty's reader will not do: a short name can keep it busy and allocating without end, and
 * unlike those for C++ and Rust it cannot be left half way. Here types are only passed over, so no
 * reference to an earlier one is followed.
 */
#pragma once

/*
 * "shop.Cart.total" for "_D4shop4Cart5totalMFiZl", from malloc(). A template's arguments show as
 * "!(...)". NULL unless the whole of symbol is well-formed.
 */
char *demangle_d(const char *symbol);
