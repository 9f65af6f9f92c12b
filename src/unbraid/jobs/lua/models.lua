-- A model's name points at a record whose fit never changes. Replacing it makes another record.

local function named_model(a)
  local id = call('HGET', key('models', a.owner), a.name)
  return id and read('model', id)
end

-- Answers the record, and whether it took the place of another.
function operations.put_model(a, fit)
  a.name = a.record.name
  local former = named_model(a)
  a.freed = former and former.bytes
  local answer = create(a, function() end, function(model)
    if fit ~= '' then call('SET', key('result', model.id), fit) end -- A set was staged instead.
    if former then erase('model', former) end
    call('HSET', key('models', a.owner), a.name, model.id)
  end)
  return answer[1] == 'ok' and {'ok', {answer[2], former and 1 or 0}} or answer
end

function operations.get_model(a)
  local model = named_model(a)
  return model and reply('model', model.id) or refuse('model_not_found')
end

function operations.delete_model(a)
  local model = named_model(a)
  if not model then return refuse('model_not_found') end
  erase('model', model)
  call('HDEL', key('models', a.owner), a.name)
end
