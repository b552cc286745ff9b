%% calls: small functions of several frame sizes, for ever. Each leaves return addresses where the
%% next has its slots. A function fN_* is called only by an fM_* with M = N - 1 and the same ending.
-module(calls).
-export([run/1]).

run(_) -> serve(#{key => 1}).

serve(Map) ->
    {_} = f1_a(Map),
    {_} = f1_b(Map, 2, 3, 4),
    {_} = f1_c(Map, 2),
    serve(Map).

f1_a(Map) -> {f2_a(Map)}.
f2_a(Map) -> {f3_a(Map)}.
f3_a(Map) -> {f4_a(Map)}.
f4_a(Map) -> {f5_a(Map)}.
f5_a(Map) -> {f6_a(Map)}.
f6_a(Map) -> map_size(Map).

f1_b(Map, A, B, C) ->
    First = f2_b(Map, A),
    Second = f2_b(Map, B),
    Third = f2_b(Map, C),
    {First + Second + Third + A + B + C}.

f2_b(Map, Number) ->
    One = map_get(key, Map) * Number rem 7,
    Two = One * Number rem 5,
    Three = f3_b(Two),
    One + Two + Three + f3_b(Three).

f3_b(Number) -> Number + 1.

f1_c(Map, Number) ->
    try f2_c(Map) of Value -> {Value + Number} catch error:_ -> {Map} end.

f2_c(Map) -> f3_c(Map) + f3_c(Map).
f3_c(#{key := Value}) -> Value.
