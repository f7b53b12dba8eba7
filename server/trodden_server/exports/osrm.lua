-- OSRM's own profile supplies names, lanes and instructions. The tables at the end decide what is
-- open, and osrm-customize then replaces every speed and weight.
local stock = require("$stock")
local ways, barriers
local PLACEHOLDER_KMH = 10

local function setup()
  local profile = stock.setup()
  profile.properties.weight_name = "trodden"
  profile.properties.use_turn_restrictions = $is_vehicle
  profile.restrictions = { $vehicles }
  return profile
end

local function process_node(profile, node)
  if barriers[node:id()] then
    obstacle_map:add(node, Obstacle.new(obstacle_type.barrier))
  end
end

local function process_way(profile, way, result, relations)
  local flags = ways[way:id()]
  if not flags then
    return
  end
  stock.process_way(profile, way, result, relations)
  local is_ferry = flags >= 4
  local open = is_ferry and mode.ferry or profile.default_mode
  result.forward_mode = flags % 2 == 1 and open or mode.inaccessible
  result.backward_mode = flags % 4 >= 2 and open or mode.inaccessible
  result.forward_speed, result.backward_speed = PLACEHOLDER_KMH, PLACEHOLDER_KMH
  result.forward_rate, result.backward_rate = PLACEHOLDER_KMH, PLACEHOLDER_KMH
  result.duration, result.weight = -1, -1
  result.forward_restricted, result.backward_restricted = false, false
  result.is_startpoint = not is_ferry
  if result.name == "" then
    result.name = way:get_value_by_key("name") or ""
  end
end

-- A U-turn that turns.csv does not list is one that Trodden does not allow.
local function process_turn(profile, turn)
  turn.duration = 0
  turn.weight = turn.is_u_turn and $heaviest_turn or 0
end

-- The sum of 1 if a way is open along its nodes, 2 if against them, and 4 for a ferry.
ways = {
$ways}

-- Nodes that no route may pass.
barriers = {
$barriers}

return {
  setup = setup,
  process_node = process_node,
  process_way = process_way,
  process_turn = process_turn,
}
