%% churn COUNT: loads, runs and purges modules that differ only in their names, so that each lies
%% where another has just been. Odd ones are versions of one module.
-module(churn).
-export([run/1]).

run([Count]) ->
    Source = ["-module(module_0000).", "-export([outer_0000/0]).",
              "outer_0000() -> {inner_0000(1000000)}.",
              "inner_0000(0) -> ok; inner_0000(Left) -> inner_0000(Left - 1)."],
    {ok, _, Template} = compile:forms(lists:map(fun parse/1, Source)),
    lists:foreach(fun(Number) -> run_once(Template, Number) end,
                  lists:seq(1000, 999 + list_to_integer(Count))).

parse(Text) ->
    {ok, Tokens, _} = erl_scan:string(Text),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.

run_once(Template, Number) ->
    Suffix = integer_to_binary(Number),
    Name = case Number rem 2 of 0 -> <<"module_", Suffix/binary>>; 1 -> <<"module_same">> end,
    Named = binary:replace(Template, <<"module_0000">>, Name, [global]),
    Module = binary_to_atom(Name),
    {module, _} = erlang:load_module(
        Module, binary:replace(Named, <<"er_0000">>, <<"er_", Suffix/binary>>, [global])),
    Outer = binary_to_atom(<<"outer_", Suffix/binary>>),
    {{ok}} = case Number rem 2 of 0 -> even(Module, Outer); 1 -> odd(Module, Outer) end,
    true = erlang:delete_module(Module),
    true = erlang:purge_module(Module).

%% A name that is read too late would stand on the wrong one of these.
even(Module, Function) -> {Module:Function()}.
odd(Module, Function) -> {Module:Function()}.
