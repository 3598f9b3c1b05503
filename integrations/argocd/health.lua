if obj.kind == "ProjectAccess" then
  return { status = "Healthy" }
end
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for deop to see this generation." }
end
local health = "Degraded"
if ready.status == "True" then
  health = "Healthy"
elseif ready.reason == "Suspended" then
  health = "Suspended"
elseif conditions.Reconciling ~= nil then
  health = "Progressing"
end
return { status = health, message = ready.reason .. ": " .. ready.message }
