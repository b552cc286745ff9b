%% What the Erlang workloads share. Each says "ready", and starts when its stdin ends.
%% What it has to do before that is in its before/1.
-module(workload).
-export([main/1, count/1]).

main([Module | Arguments]) ->
    {module, Name} = code:ensure_loaded(list_to_atom(Module)),
    erlang:function_exported(Name, before, 1) andalso Name:before(Arguments),
    io:put_chars("ready\n"),
    eof = io:get_line(""),
    Name:run(Arguments),
    halt().

count(0) -> ok;
count(Left) -> count(Left - 1).
