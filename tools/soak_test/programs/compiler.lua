-- For each line "NUMBER MS", loads a chain of chunks with that number, and works in it.
local DEPTH = 20

local function work(ms)
    local finish, sum = os.clock() + ms / 1000, 0
    while os.clock() < finish do
        for i = 1, 1000 do sum = sum + i end
    end
    return sum
end

for line in io.lines() do
    local number, ms = line:match("(%d+) (%d+)")
    local callee = work
    for level = 1, DEPTH do
        callee = loadstring("local callee = ... return function(ms) return callee(ms) + 1 end",
                            ("@soak_lua_%s_%d.lua"):format(number, level))(callee)
    end
    callee(tonumber(ms))
end
