# The Boeing 737 bleed air system, with the RDAE paper's conditions, bins and limits.
# A valve reads 1 when it is open. `data.names` and `data.engines` map these names to a file's columns.
b737-pcot:
  parameter: pcot
  unit: degF
  conditions: &valves
    start_valve_1: {equals: 0}
    start_valve_2: {equals: 0}
    apu_bleed: {equals: 0}
    engine_anti_ice_1: {equals: 0}
    engine_anti_ice_2: {equals: 0}
    wing_anti_ice: {equals: 0}
    isolation_valve_left: {equals: 1}
    isolation_valve_right: {equals: 1}
  statistics: [max, mean]
  bins: {high: [455, 460, 465, 470, 475, 480, 485], cap: 60, severe_high: 1}
  limits: {at_most: 455}

b737-dp:
  parameter: dp
  unit: psi
  conditions:
    <<: *valves
    # The paper gives no test for it, so the sweep file must.
    fifth_stage: null
  statistics: [max, min, mean]
  bins: {high: [53, 55, 60], low: [34, 32, 30, 28, 26, 24, 22, 18, 14, 10], cap: 30, severe_low: 2}
  limits: {at_least: 34, below: 53}
