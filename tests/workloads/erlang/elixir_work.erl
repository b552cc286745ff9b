%% elixir_work run|compile FILE: runs Shop.serve() of that file, or compiles it again and again.
-module(elixir_work).
-export([before/1, run/1]).

before([_, File]) ->
    {ok, _} = application:ensure_all_started(elixir),
    'Elixir.Code':put_compiler_option(ignore_module_conflict, true),
    compile(File).

run(["run", _]) -> 'Elixir.Shop':serve();
run(["compile", File] = Arguments) ->
    compile(File),
    run(Arguments).

compile(File) -> [_ | _] = 'Elixir.Code':compile_file(list_to_binary(File)).
