%% shop: three quarters in heavy and one in light, for ever. No call of the chain is a tail call.
-module(shop).
-export([run/1]).

%% The scheduler takes its turn after so many calls, so each has some work.
-define(STIR(N), ((N) * 31 rem 65521 * 37 rem 65519 * 41 rem 65497 * 43 rem 65479)).
-define(MIX(N), ?STIR(?STIR(?STIR(?STIR(N))))).

run(_) -> serve().

serve() ->
    [_] = total([1]), % serve's call
    serve().

total(Items) ->
    Prices = lists:map(fun(Item) ->
        Steps = 10000 + (erlang:monotonic_time() band 32767), % so no round keeps step with samples
        Item + heavy(3 * Steps, 0) + light(Steps, 0)
    end, Items),
    lists:sort(Prices) ++ tl(Prices).

heavy(0, Sum) -> Sum;
heavy(Left, Sum) -> heavy(Left - 1, ?MIX(Sum + Left)). % heavy's loop

light(0, Sum) -> Sum;
light(Left, Sum) -> light(Left - 1, ?MIX(Sum + Left)).
