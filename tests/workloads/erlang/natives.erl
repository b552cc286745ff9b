%% natives LIBRARY: takes turns in each kind of C, for ever. nifs.c has the NIFs.
-module(natives).
-export([run/1, load/1, in_dirty_nif/0]).

run([Library]) ->
    load(Library),
    Keys = [{key, lists:seq(1, 40), Number} || Number <- lists:seq(1, 20)],
    serve(Keys).

load(Library) -> ok = erlang:load_nif(Library, 0).

serve(Keys) ->
    {ok} = in_nif(),
    {ok} = in_dirty_nif(),
    {ok} = in_builtin(2000, Keys),
    {ok} = in_collector(60, lists:seq(1, 5000)),
    {ok} = in_comparison(4000, Keys, binary_to_term(term_to_binary(Keys))),
    {ok} = 'a function whose name is too long for the kind of binary that holds most atoms'(),
    serve(Keys).

in_nif() -> {nif()}.
in_dirty_nif() -> {dirty_nif()}.

in_builtin(0, _) -> {ok};
in_builtin(Left, Keys) -> in_builtin(Left - min(erlang:phash2(Keys) + 1, 1), Keys).

in_collector(0, _) -> {ok};
in_collector(Left, Live) ->
    true = erlang:garbage_collect(),
    in_collector(Left - 1, Live).

%% For this C, the JIT does not store the top of the Erlang stack.
in_comparison(0, _, _) -> {ok};
in_comparison(Left, Keys, Copy) when Keys =:= Copy -> in_comparison(Left - 1, Keys, Copy).

'a function whose name is too long for the kind of binary that holds most atoms'() ->
    {workload:count(3000000)}.

nif() -> erlang:nif_error(not_loaded).
dirty_nif() -> erlang:nif_error(not_loaded).
