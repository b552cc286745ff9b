%% waits FIFO LIBRARY: a dirty scheduler waits to open the FIFO, from the start. Then it naps in a NIF.
-module(waits).
-export([run/1, before/1]).

before([Fifo, _]) ->
    spawn(fun() -> {_} = wait_long(Fifo) end).

run([_, Library]) ->
    natives:load(Library),
    naps().

wait_long(Fifo) -> {file:open(Fifo, [read, raw])}.

naps() ->
    {ok} = natives:in_dirty_nif(),
    naps().
