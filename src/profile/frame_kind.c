#include "profile/frame_kind.h"

const struct frame_style frame_styles[FRAME_KIND_COUNT] = {
#define X(kind, tag, label, otlp_type, traits, ...)              \
	{ tag,	  (traits)&FRAME_HAS_SUFFIX ? "_[" tag "]" : "", \
	  label,  otlp_type,                                     \
	  traits, { __VA_ARGS__ } },
	FOR_EACH_FRAME_KIND(X)
#undef X
};
