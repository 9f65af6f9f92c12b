#!lua flags=allow-oom
-- Every change to the store is one call of this script, so it is atomic.
-- ARGV holds the operation's name, its arguments as JSON, and a result to store, if any.
-- It also runs in a full Redis: accepted work must go on, and deleting is the way out.
-- docs/operations.md lists the keys.

-- As redis.call, but a missing right has the code that it has outside a script.
local function call(command, ...)
  local answer = redis.pcall(command, ...)
  if type(answer) ~= 'table' or not answer.err then return answer end
  if redis.acl_check_cmd(command, ...) then error(answer) end
  error(redis.error_reply('NOPERM the user may not run ' .. command .. ' on what it needs'))
end

local must_wake = false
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

-- The refusal of a.bytes more bytes, or nil if the owner has room beside its results to come.
function operations.no_room(a)
  local left = a.max_stored_bytes - (call('HGET', key('stored'), a.owner) or 0) - a.bytes
  left = left + (a.freed or 0) - (a.record and a.record.reserved or 0)
  if left < 0 then return refuse('too_many_stored_bytes') end
  if left < tonumber(call('HGET', key('reserved'), a.owner) or 0) then
    return refuse('too_many_results_due')
  end
end

-- What a record holds besides its fields. Files in the storage are left to the sweep.
local function erase_content(id)
  if call('HEXISTS', key('columns', id), 'in_storage') == 1 then call('ZADD', key('loose'), now, id) end
  call('UNLINK', key('columns', id), key('result', id), key('subsets', id))
end

-- Remove staged content, unless its record was made after all.
function operations.discard(a)
  if call('EXISTS', key(a.kind, a.id)) == 0 then erase_content(a.id) end
end

-- Make a record from a.record and its staged content, unless `objection` has a reason not to.
local function create(a, objection, on_created)
  local pieces = call('HLEN', key('columns', a.id)) + call('HLEN', key('subsets', a.id))
  local is_whole = pieces == a.pieces -- Or Redis lost some.
  local answer = operations.repeated(a) or objection(a) or operations.no_room(a)
  if answer or not is_whole then
    operations.discard(a)
    return answer or refuse('store_unavailable')
  end
  local number = call('INCR', key('sequence'))
  write(a.kind, a.id, a.record)
  write(a.kind, a.id, {
    id = a.id, owner = a.owner, number = number, bytes = a.bytes, created_at = now,
    idempotency_key = a.idempotency_key, fingerprint = a.fingerprint,
  })
  call('PERSIST', key('columns', a.id))
  call('PERSIST', key('subsets', a.id))
  call('ZADD', key('list', a.kind, a.owner), number, a.id)
  call('HINCRBY', key('stored'), a.owner, a.bytes)
  if a.idempotency_key then call('HSET', key('keys', a.kind, a.owner), a.idempotency_key, a.id) end
  on_created(read(a.kind, a.id))
  return reply(a.kind, a.id)
end

local function erase(kind, record)
  call('UNLINK', key(kind, record.id))
  erase_content(record.id)
  call('ZREM', key('list', kind, record.owner), record.id)
  call('ZREM', key('expiry', kind), record.id)
  call('HINCRBY', key('stored'), record.owner, 0 - record.bytes)
  if record.idempotency_key then
    call('HDEL', key('keys', kind, record.owner), record.idempotency_key)
  end
end
