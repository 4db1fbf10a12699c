# Cylinder head temperature in Garmin avionics logs, while airborne.
method: rdae
data:
  kind: flights
  path: garmin
  sample_rate: 1
  parameter: E1 CHT1
  conditions:
    IAS: {above: 60}
  bins: {high: [340, 360, 380]}
