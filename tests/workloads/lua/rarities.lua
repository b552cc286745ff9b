-- rarities.lua MS: that long in each of the less usual kinds of frame.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")
local ffi = require("ffi")
local ms, spin_for = tonumber(arg[1]), workload.spin_for

ffi.cdef [[
void qsort(int *base, size_t count, size_t size, int (*compare)(const void *, const void *));
void *memfrob(void *bytes, size_t size);
]]

local function repeat_for_ms(work)
    local finish = workload.cpu_ms() + ms
    while workload.cpu_ms() < finish do work() end
end

local function produce()
    coroutine.yield()
    spin_for(ms)
end

local function relay()
    local inner = coroutine.create(produce)
    coroutine.resume(inner)
    coroutine.resume(inner)
end

local function consume()
    coroutine.wrap(relay)()
end

local function count_all(...)
    spin_for(ms)
    return select("#", ...)
end

local function look_up(_, key)
    assert(pcall(count_all, key, 2, 3))
end

local function compare()
    spin_for(ms)
    return 0
end

local function sort_in_c()
    ffi.C.qsort(ffi.new("int[2]"), 2, 4, compare)
end
jit.off(sort_in_c)

local bytes = ffi.new("char[10000]")
local function scramble()
    for _ = 1, 100 do ffi.C.memfrob(bytes, 10000) end
end

local function bottom()
    spin_for(ms)
end

local function descend(depth)
    if depth == 0 then bottom() else descend(depth - 1) end
end

local function arrive()
    spin_for(ms)
end

local function pass_on()
    return arrive()
end

local kept = {}
for index = 1, 20000 do kept[index] = {} end
local function collect()
    collectgarbage()
end

local function compile()
    local sum = 0
    jit.flush()
    for done = 1, 200 do sum = sum + (done % 3 == 0 and done * 2 or done / 2) end
end

-- The interpreter calls sin() without saving its base, which still is that of `mislead`.
local function mislead()
    return #{}
end

local function wave()
    local sum = mislead()
    for done = 1, 10000 do sum = sum + math.sin(done) + done ^ 0.3 end
end

-- A trace inlines both of these. The branches give it snapshots within the second.
local function costly(number)
    if number < 0 then return 0 end
    local result = math.sin(number) + math.cos(number) + math.log(number)
    if result > 1e9 then return 0 end
    return result
end

local function middle(number)
    return 1 + costly(number)
end

local function inlining()
    local sum = 0
    for done = 1, 10000 do sum = sum + middle(done) end
    return sum
end

workload.wait_for_start()
consume()
assert(not setmetatable({}, { __index = look_up }).missing)
sort_in_c()
descend(500)
pass_on()
for _, work in ipairs({ scramble, collect, wave, inlining, compile }) do repeat_for_ms(work) end
