%% For each line "NUMBER MS", loads a module whose functions have that number, and works in it.
-module(loader).
-export([main/0, work/1]).

main() ->
    Source = ["-module(job).", "-export([soak_erlang_00000000_a/1]).",
              "soak_erlang_00000000_a(Ms) -> {soak_erlang_00000000_b(Ms)}.",
              "soak_erlang_00000000_b(Ms) -> {loader:work(Ms)}."],
    {ok, job, Template} = compile:forms(lists:map(fun parse/1, Source)),
    serve(Template, io:fread("", "~s ~d")).

parse(Text) ->
    {ok, Tokens, _} = erl_scan:string(Text),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.

serve(_, eof) ->
    halt();
serve(Template, {ok, [Number, Ms]}) ->
    Code = binary:replace(Template, <<"00000000">>, list_to_binary(Number), [global]),
    {module, job} = erlang:load_module(job, Code),
    apply(job, list_to_atom("soak_erlang_" ++ Number ++ "_a"), [Ms]),
    true = erlang:delete_module(job),
    true = erlang:purge_module(job),
    serve(Template, io:fread("", "~s ~d")).

work(Ms) ->
    work_until(erlang:monotonic_time(millisecond) + Ms).

work_until(End) ->
    lists:sum(lists:seq(1, 1000)),
    erlang:monotonic_time(millisecond) < End andalso work_until(End).
