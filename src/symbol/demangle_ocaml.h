/* OCaml's names of functions, made readable. They are untrusted. Any thread may call it. */
#pragma once

/*
 * "Stdlib.List.map", from malloc(), for "camlStdlib__List__map_236" and for OCaml 5's forms, which
 * have "." or "$" before the function. NULL unless symbol has all the marks of such a name.
 */
char *demangle_ocaml(const char *symbol);
