-- Every change to the store is one call of this script, so it is atomic.
-- ARGV holds the operation's name, its arguments as JSON, and a result to store, if any.
-- docs/operations.md lists the keys.

local call = redis.call
local operations = {}
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000) -- Redis's clock is the only one.

local function key(...)
  return 'unbraid:' .. table.concat({...}, ':')
end

local function read(kind, id)
  local flat, record = call('HGETALL', key(kind, id)), {}
  for i = 1, #flat, 2 do record[flat[i]] = flat[i + 1] end
  return record
end

local function write(kind, id, fields)
  for name, value in pairs(fields) do call('HSET', key(kind, id), name, value) end
end

local function refuse(code)
  return {'refused', code}
end

local function reply(kind, id)
  return {'ok', call('HGETALL', key(kind, id))}
end

-- A full Redis refuses a script at its first write, unless that write is a deletion.
-- Work that was accepted must go on, and deleting is the way out of being full.
local function allow_when_full()
  call('DEL', key('nothing'))
end

local function expire_at(kind, id, moment)
  write(kind, id, {expires_at = moment})
  call('ZADD', key('expiry', kind), moment, id)
end

-- The answer to a request whose idempotency key was seen before, or nil.
function operations.repeated(a)
  local id = a.idempotency_key and call('HGET', key('keys', a.kind, a.owner), a.idempotency_key)
  if not id then return nil end
  if read(a.kind, id).fingerprint ~= a.fingerprint then return refuse('idempotency_key_reused') end
  return reply(a.kind, id)
end

-- The refusal of a.bytes more bytes, or nil if there is room.
function operations.no_room(a)
  if not string.find(call('INFO', 'memory'), 'maxmemory_policy:noeviction') then
    return refuse('store_may_evict')
  end
  local stored = tonumber(call('HGET', key('stored'), a.owner) or 0)
  if stored + a.bytes > a.max_stored_bytes then return refuse('too_many_stored_bytes') end
end

-- Make a record from a.record and its staged columns, unless `objection` has a reason not to.
local function create(a, objection, on_created)
  local answer = operations.repeated(a) or objection(a) or operations.no_room(a)
  if answer then
    call('UNLINK', key('columns', a.id))
    return answer
  end
  if a.pieces and call('HLEN', key('columns', a.id)) ~= a.pieces then
    return refuse('store_unavailable') -- Redis lost some while they were staged.
  end
  local number = call('INCR', key('sequence'))
  write(a.kind, a.id, a.record)
  write(a.kind, a.id, {
    id = a.id, owner = a.owner, number = number, bytes = a.bytes, created_at = now,
    idempotency_key = a.idempotency_key, fingerprint = a.fingerprint,
  })
  call('PERSIST', key('columns', a.id))
  call('ZADD', key('list', a.kind, a.owner), number, a.id)
  call('HINCRBY', key('stored'), a.owner, a.bytes)
  if a.idempotency_key then call('HSET', key('keys', a.kind, a.owner), a.idempotency_key, a.id) end
  on_created(read(a.kind, a.id))
  return reply(a.kind, a.id)
end

local function erase(kind, record)
  call('UNLINK', key(kind, record.id), key('columns', record.id), key('result', record.id))
  call('ZREM', key('list', kind, record.owner), record.id)
  call('ZREM', key('expiry', kind), record.id)
  call('HINCRBY', key('stored'), record.owner, 0 - record.bytes)
  if record.idempotency_key then
    call('HDEL', key('keys', kind, record.owner), record.idempotency_key)
  end
end
