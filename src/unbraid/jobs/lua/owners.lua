-- Carrying what a bare key stored over to a named owner. Jobs go on as they were.

local RECORDS_AT_ONCE = 200

local function move_member(from, to, record)
  call('ZREM', from, record.id)
  call('ZADD', to, record.number, record.id)
end

local function move_bytes(counter, from, to, bytes)
  call('HINCRBY', key(counter), from, 0 - bytes)
  call('HINCRBY', key(counter), to, bytes)
end

local carry_rest = {dataset = function() end}

function carry_rest.job(job, former)
  move_member(key('list', 'job', former, job.status), key('list', 'job', job.owner, job.status), job)
  if not job.finished_at then move_bytes('reserved', former, job.owner, job.reserved or 0) end
  if job.size and call('ZSCORE', key('queue', job.size, former), job.id) then
    leave_queue(job.size, former, job.id)
    join_queue(job)
  end
end

-- A model whose name is taken gets its id as a suffix, so that neither is lost.
function carry_rest.model(model, former)
  call('HDEL', key('models', former), model.name)
  if call('HEXISTS', key('models', model.owner), model.name) == 1 then
    model.name = model.name:sub(1, 70) .. '.' .. model.id
    write('model', model.id, {name = model.name})
  end
  call('HSET', key('models', model.owner), model.name, model.id)
end

local function carry(kind, record, owner)
  local former, once = record.owner, record.idempotency_key
  record.owner = owner
  write(kind, record.id, {owner = owner})
  move_member(key('list', kind, former), key('list', kind, owner), record)
  move_bytes('stored', former, owner, record.bytes)
  if once then
    call('HDEL', key('keys', kind, former), once)
    if call('HSETNX', key('keys', kind, owner), once, record.id) == 0 then
      call('HDEL', key(kind, record.id), 'idempotency_key')
    end
  end
  carry_rest[kind](record, former)
end

-- Answers how many records it moved. Call it until that is none.
function operations.carry_over(a)
  local moved = 0
  for former, owner in pairs(a.heirs) do
    for kind in pairs(carry_rest) do
      for _, id in ipairs(call('ZRANGE', key('list', kind, former), 0, RECORDS_AT_ONCE - 1)) do
        carry(kind, read(kind, id), owner)
        moved = moved + 1
      end
    end
  end
  return {'ok', moved}
end
