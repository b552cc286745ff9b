%% spawns: starts processes that return at once, for ever.
-module(spawns).
-export([run/1]).

run(Arguments) ->
    {_, Monitor} = spawn_monitor(fun() -> ok end),
    receive {'DOWN', Monitor, _, _, _} -> run(Arguments) end.
