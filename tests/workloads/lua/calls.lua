-- calls.lua MS: nothing but calls and returns of each kind, so that samples fall in their midst.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")

local function leaf(number)
    return number + 1
end

local function fibonacci(number)
    if number < 2 then return number end
    return fibonacci(number - 1) + fibonacci(number - 2)
end

local function varying(...)
    return 1 + select("#", ...)
end

local function guarded(number)
    return leaf(number) + 1
end

local function is_less(left, right)
    return left < right
end

local function generate()
    while true do coroutine.yield(1) end
end

local function index(_, key)
    return key
end

local generator, proxy = coroutine.wrap(generate), setmetatable({}, { __index = index })

local function round()
    for done = 1, 100 do
        pcall(guarded, varying(done, generator(), proxy[done]))
        table.sort({ 3, 1, 2 }, is_less)
        fibonacci(4)
    end
end

workload.wait_for_start()
local finish = workload.cpu_ms() + tonumber(arg[1])
while workload.cpu_ms() < finish do round() end
