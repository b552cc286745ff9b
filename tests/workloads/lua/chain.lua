-- chain.lua MS: three quarters in heavy and one in light, which C calls by way of a closure.
local workload = dofile(arg[0]:match(".*/") .. "workload.lua")
local cpu_ms = workload.cpu_ms
local Cart = {}

local function heavy()
    local finish, sum = cpu_ms() + 45, 0
    while cpu_ms() < finish do
        for done = 1, 50000 do sum = sum + done end -- heavy's loop
    end
    return sum
end

local light = function()
    local finish, sum = cpu_ms() + 15, 0
    while cpu_ms() < finish do
        for done = 1, 50000 do sum = sum + done end
    end
    return sum
end

function Cart:total(items)
    local prices = string.gsub(items, ".", function()
        return heavy() + light()
    end)
    return prices
end

function Cart.serve(ms)
    local finish = cpu_ms() + ms
    while cpu_ms() < finish do Cart:total("x") end
end

if arg[2] ~= "at-once" then workload.wait_for_start() end
Cart.serve(tonumber(arg[1]))
