-- A dataset lives for its retention, and at least as long as every job that was run on it.

local function in_use(id)
  return call('EXISTS', key('users', id)) == 1
end

local function keep_dataset_until(id, moment)
  if tonumber(read('dataset', id).expires_at) < moment then expire_at('dataset', id, moment) end
end

-- Files in the storage that no record points at are loose, and are deleted once their time is up.
-- They are listed before the first is written, so a kill at any moment leaves none unlisted.
local function are_held(id)
  return tonumber(call('ZSCORE', key('loose'), id) or 0) > now
end

function operations.hold_files(a)
  local is_in_time = a.is_first or are_held(a.id)
  call('ZADD', key('loose'), is_in_time and now + a.hold_ms or now, a.id)
  if not is_in_time then return refuse('storage_unavailable') end
end

function operations.loose_files()
  return {'ok', call('ZRANGEBYSCORE', key('loose'), '-inf', now, 'WITHSCORES', 'LIMIT', 0, 100)}
end

-- They have been deleted, unless a late writer has listed them again meanwhile.
function operations.forget_files(a)
  if call('ZSCORE', key('loose'), a.id) == a.due then call('ZREM', key('loose'), a.id) end
end

function operations.add_dataset(a)
  local function objection()
    local has_files = call('HEXISTS', key('columns', a.id), 'in_storage') == 1
    if has_files and not are_held(a.id) then return refuse('storage_unavailable') end
  end
  return create(a, objection, function(dataset)
    call('ZREM', key('loose'), dataset.id)
    expire_at('dataset', dataset.id, now + dataset.retention_ms)
  end)
end

function operations.delete_dataset(a)
  local dataset = read('dataset', a.id)
  if dataset.owner ~= a.owner then return refuse('dataset_not_found') end
  if in_use(a.id) then return refuse('dataset_in_use') end
  erase('dataset', dataset)
end
