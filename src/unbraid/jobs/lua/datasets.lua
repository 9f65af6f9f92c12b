-- A dataset lives for its retention, and at least as long as every job that was run on it.

local function in_use(id)
  return call('EXISTS', key('users', id)) == 1
end

local function keep_dataset_until(id, moment)
  if tonumber(read('dataset', id).expires_at) < moment then expire_at('dataset', id, moment) end
end

function operations.add_dataset(a)
  return create(a, function() end, function(dataset)
    expire_at('dataset', dataset.id, now + dataset.retention_ms)
  end)
end

function operations.delete_dataset(a)
  local dataset = read('dataset', a.id)
  if dataset.owner ~= a.owner then return refuse('dataset_not_found') end
  if in_use(a.id) then return refuse('dataset_in_use') end
  erase('dataset', dataset)
end
