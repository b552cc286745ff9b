-- churn.lua COUNT: each chunk has a number as its name and as its first function's line. Its outer
-- function calls its inner one, and all is freed before the next takes its memory.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")
local SOURCE = [[local function inner(spin_for) spin_for(0.2) end
local function outer(spin_for) inner(spin_for) end
outer(...)]]

workload.wait_for_start()
for number = 1, tonumber(arg[1]) do
    local name = ("@chunk_%04d.lua"):format(number)
    assert(loadstring(("\n"):rep(number - 1) .. SOURCE, name))(workload.spin_for)
    collectgarbage()
end
assert(loadstring("local password = 'swordfish' " .. SOURCE))(function() workload.spin_for(30) end)
