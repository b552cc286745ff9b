/* Prints each of hostprof's numbers for Perl, beside what Perl's own headers make of it. */
#include <EXTERN.h>
#include <perl.h>

#include "runtime/perl/versions.h"

#define ROW(ours, theirs) printf("%s %zu %zu\n", #ours, (size_t)(ours), (size_t)(theirs))
#define AT(ours, type, member) ROW(PERL_##ours, offsetof(type, member))
#define IS(ours, theirs) ROW(PERL_##ours, theirs)

static void print_values(void)
{
	AT(SV_BODY, SV, sv_any);
	AT(SV_FLAGS, SV, sv_flags);
	AT(SV_DATA, SV, sv_u);
	IS(TYPE_STRING, SVt_PV);
	IS(TYPE_GLOB, SVt_PVGV);
	IS(TYPE_ARRAY, SVt_PVAV);
	IS(TYPE_HASH, SVt_PVHV);
	IS(TYPE_CODE, SVt_PVCV);
	IS(TYPE_FORMAT, SVt_PVFM);
	IS(HASH_HAS_AUX, SVf_OOK);
	AT(CV_STASH, XPVCV, xcv_stash);
	AT(CV_START, XPVCV, xcv_start_u);
	AT(CV_GLOB, XPVCV, xcv_gv_u);
	AT(CV_FILE, XPVCV, xcv_file);
	AT(CV_FLAGS, XPVCV, xcv_flags);
	IS(CV_IS_ANONYMOUS, CVf_ANON);
	IS(CV_RUNS_ONCE, CVf_UNIQUE);
	IS(CV_HAS_NAME, CVf_NAMED);
	IS(CV_IS_LEXICAL, CVf_LEXICAL);
	AT(GLOB_NAME, XPVGV, xiv_u);
	AT(GLOB_STASH, XPVGV, xnv_u);
	AT(HASH_LAST_BUCKET, XPVHV, xhv_max);
	AT(AUX_NAME, struct xpvhv_aux, xhv_name_u);
	AT(AUX_NAME_COUNT, struct xpvhv_aux, xhv_name_count);
	AT(NAME_LENGTH, HEK, hek_len);
	AT(NAME_TEXT, HEK, hek_key);
}

static void print_ops(void)
{
	union {
		OP op;
		unsigned short halves[sizeof(OP) / 2];
	} typed = { 0 };

	typed.op.op_type--;
	IS(OP_TYPE_MASK, typed.halves[PERL_OP_TYPE / 2]);
	AT(OP_NEXT, OP, op_next);
	AT(STATEMENT_LINE, COP, cop_line);
#ifdef USE_ITHREADS
	AT(STATEMENT_FILE, COP, cop_file);
#else
	AT(STATEMENT_FILE, COP, cop_filegv);
#endif
}

static void print_contexts(void)
{
	PERL_CONTEXT eval = { 0 };
	unsigned int head = 1U << PERL_CONTEXT_OP_BITS;

	memcpy(&eval, &head, sizeof(head));
	ROW(1, CxOLD_OP_TYPE(&eval));
	AT(STACK_VALUES, PERL_SI, si_stack);
	AT(STACK_CONTEXTS, PERL_SI, si_cxstack);
	AT(STACK_OUTER, PERL_SI, si_prev);
	AT(STACK_TOP, PERL_SI, si_cxix);
	AT(STACK_TOP_CALL, PERL_SI, si_cxsubix);
	AT(STACK_TYPE, PERL_SI, si_type);
	IS(STACK_IS_SORT, PERLSI_SORT);
	IS(CONTEXT_BYTES, sizeof(PERL_CONTEXT));
	AT(CONTEXT_SAVED_COUNT, PERL_CONTEXT, blk_oldsaveix);
	AT(CONTEXT_STATEMENT, PERL_CONTEXT, blk_oldcop);
	AT(CONTEXT_RETURN_OP, PERL_CONTEXT, blk_sub.retop);
	AT(CONTEXT_RETURN_OP, PERL_CONTEXT, blk_eval.retop);
	AT(CONTEXT_OUTER_CALL, PERL_CONTEXT, blk_sub.old_cxsubix);
	AT(CONTEXT_REQUIRED, PERL_CONTEXT, blk_eval.old_namesv);
	AT(CONTEXT_CV, PERL_CONTEXT, blk_sub.cv);
	AT(CONTEXT_CV, PERL_CONTEXT, blk_format.cv);
	IS(CONTEXT_TYPE_MASK, CXTYPEMASK);
	IS(CONTEXT_SORT, CXt_NULL);
	IS(CONTEXT_BLOCK, CXt_BLOCK);
	IS(CONTEXT_SUB, CXt_SUB);
	IS(CONTEXT_FORMAT, CXt_FORMAT);
	IS(CONTEXT_EVAL, CXt_EVAL);
	IS(CONTEXT_SUBSTITUTION, CXt_SUBST);
#ifdef CXt_DEFER
	IS(CONTEXT_DEFER, CXt_DEFER);
#endif
	IS(SUB_IS_MULTICALL, CXp_MULTICALL);
	IS(SUB_IS_IN_PATTERN, CXp_SUB_RE);
	IS(EVAL_IS_STRING, CXp_REAL);
	IS(EVAL_IS_BLOCK, CXp_TRYBLOCK);
}

int main(void)
{
	const struct perl_layout *layout = perl_layout_of(PERL_VERSION);
	XPVHV body = { 0 };
	HE *buckets[2];
	HV hash = { .sv_any = &body, .sv_u.svu_hash = buckets };
	char *aux = (char *)HvAUX(&hash);

	if (!layout)
		return 1;
#ifdef USE_ITHREADS
	ROW(layout->statement, offsetof(PerlInterpreter, Icurcop));
	ROW(layout->stack, offsetof(PerlInterpreter, Icurstackinfo));
	ROW(layout->saved, offsetof(PerlInterpreter, Isavestack));
#endif
	ROW(layout->hash_aux, aux == (char *)&buckets[1] ? 0 : aux - (char *)&body);
	ROW(layout->statement_op, OP_NEXTSTATE);
	ROW(layout->statement_op, OP_DBSTATE - 1);
	ROW(layout->require_op, OP_REQUIRE);
	print_values();
	print_ops();
	print_contexts();
	return 0;
}
