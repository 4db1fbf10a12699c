# Exhaust gas temperature in NASA DASHlink's MAT files, in cruise with engine anti-ice off.
# The bins are an illustration, not the engine maker's limits.
method: rdae
data:
  kind: flights
  path: dashlink
  group: ACID
  parameter: egt
  engines:
    1: {egt: EGT_1, serial: ESN_1}
    2: {egt: EGT_2, serial: ESN_2}
    3: {egt: EGT_3, serial: ESN_3}
    4: {egt: EGT_4, serial: ESN_4}
  conditions:
    cruise: {column: PH, equals: 5}
    anti_ice_off: {column: EAI, bit: 3, equals: 0}
  bins: {high: [540, 560, 580]}
