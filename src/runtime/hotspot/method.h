/* A JVM's methods: their names and lines. See vm.h for how long the answers last. */
#pragma once

#include "runtime/hotspot/vm.h"

struct hotspot_method {
	const char *name; /* "java.util.HashMap.put"; a lambda's class is "Main$$Lambda" */
	const char *file; /* "HashMap.java", or NULL */
	uint64_t bytecodes; /* their address */
	uint32_t bytecode_count; /* 0 for a native method */
};

/* NULL if address, which may be any number, is not that of a Method. */
const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm, uint64_t address);

/* The bytecode index of an interpreted frame's bcp slot, or -1 if it is not in this method. */
int hotspot_method_bci(const struct hotspot_method *method, uint64_t bcp);

/* 0 if the class has no line numbers. A negative bci stands for the method's entry. */
uint32_t hotspot_method_line(const struct hotspot_method *method, int bci);
