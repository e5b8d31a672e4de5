// The rules of `Ledger`, as scripts that the store runs whole. Each account has three keys, in this order: a count of
// what is spent, which expires with its window; a hash of reservations by request; and a sorted set of when each of
// those lapses, by the store's clock.
import { MAX_TOKENS } from "./ledger.js";

const PRELUDE = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function release(reserved, leases, request)
  local amount = redis.call('HGET', reserved, request)
  if not amount then return end
  redis.call('HDEL', reserved, request)
  redis.call('ZREM', leases, request)
  if amount ~= '0' then redis.call('HINCRBY', reserved, 'total', '-' .. amount) end
end

local function keep(reserved, leases, leaseMs)
  redis.call('PEXPIRE', reserved, leaseMs)
  redis.call('PEXPIRE', leases, leaseMs)
end
`;

/**
 * ARGV: the request's id, its estimate, the lease in ms, and each account's budget. It returns the shortfalls, each as
 * an index and the ms left of a spent window, or -1.
 */
export const RESERVE = `${PRELUDE}
local request, estimate, leaseMs = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local shortfalls, fits = {}, {}

for i = 1, #KEYS / 3 do
  local count, reserved, leases = unpack(KEYS, 3 * i - 2, 3 * i)
  for _, lapsed in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', now)) do release(reserved, leases, lapsed) end
  local unspent = tonumber(ARGV[3 + i]) - (tonumber(redis.call('GET', count)) or 0)
  local left = unspent - (redis.call('HGET', reserved, 'total') or 0)
  local overdraft = redis.call('HGET', reserved, 'overdraft')
  fits[i] = estimate <= left
  if unspent <= 0 then
    table.insert(shortfalls, { i - 1, math.max(redis.call('PTTL', count), 0) })
  elseif left <= 0 or (not fits[i] and overdraft and redis.call('HEXISTS', reserved, overdraft) == 1) then
    table.insert(shortfalls, { i - 1, -1 })
  end
end
if #shortfalls > 0 then return shortfalls end

for i = 1, #KEYS / 3 do
  local reserved, leases = unpack(KEYS, 3 * i - 1, 3 * i)
  if fits[i] then
    redis.call('HSET', reserved, request, ARGV[2])
    redis.call('HINCRBY', reserved, 'total', ARGV[2])
  else
    redis.call('HSET', reserved, request, '0', 'overdraft', request)
  end
  redis.call('ZADD', leases, now + leaseMs, request)
  keep(reserved, leases, leaseMs)
end
return shortfalls
`;

/**
 * Applies a batch of one process's changes, unless it has been applied already: a batch whose answer never came is sent
 * again. The last key holds the number of that process's latest batch. ARGV: the batch's number, the lease in ms, and
 * the JSON of each account's changes.
 */
export const SETTLE = `${PRELUDE}
local batch, leaseMs, latest = ARGV[1], ARGV[2], KEYS[#KEYS]
if tonumber(batch) <= (tonumber(redis.call('GET', latest)) or 0) then return end
redis.call('SET', latest, batch, 'EX', 7 * 86400)

for i, change in ipairs(cjson.decode(ARGV[3])) do
  local count, reserved, leases = unpack(KEYS, 3 * i - 2, 3 * i)
  if change.tokens then
    if redis.call('INCRBY', count, change.tokens) > ${MAX_TOKENS} then redis.call('SET', count, '${MAX_TOKENS}', 'KEEPTTL') end
    if redis.call('PTTL', count) < 0 then redis.call('PEXPIRE', count, change.windowMs) end
  end
  for _, request in ipairs(change.ended) do release(reserved, leases, request) end
  for _, request in ipairs(change.running) do redis.call('ZADD', leases, 'XX', now + leaseMs, request) end
  if #change.running > 0 then keep(reserved, leases, leaseMs) end
end
`;
