%% deep DEPTH: works at the end of a recursion, for ever.
-module(deep).
-export([run/1]).

run([Depth]) -> {descend(list_to_integer(Depth))}.

descend(0) -> bottom(1);
descend(Left) -> [Left | descend(Left - 1)].

bottom(0) -> [];
bottom(Number) -> bottom(Number rem 1000 + 1).
