/* What the copy of a stack needs to know about the processor. Both sides compile this. */
#pragma once

/* Below sp. An epilogue's unwind rules still point at the registers that it has popped. */
#define RED_ZONE_BYTES 128

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)

/* In a signal frame: from the context's uc_stack to its saved sp. */
#define SIGNAL_STACK_TO_SP 144
#define GO_G_OFFSET_IN_TLS (-8)
#define HAS_LINK_REGISTER 0

#else

#define SIGNAL_STACK_TO_SP 416
#define GO_G_OFFSET_IN_TLS 16 /* only with cgo */
#define HAS_LINK_REGISTER 1

#endif
