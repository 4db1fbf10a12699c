# Boeing 737 duct pressure, with a recorder's own column names and unit mapped onto the preset.
method: rdae
data:
  kind: flights
  preset: b737-dp
  path: flights/manifest.csv   # path, tail, date
  group: tail
  order: date
  sample_rate: 1
  recorded_unit: kPa
  missing: [-999]
  names:
    start_valve_1: STV_1
    start_valve_2: STV_2
    apu_bleed: APU_BLV
    engine_anti_ice_1: EAI_1
    engine_anti_ice_2: EAI_2
    wing_anti_ice: WAI
    isolation_valve_left: ISO_L
    isolation_valve_right: ISO_R
  engines:
    left: {dp: DUCT_PRS_L, fifth_stage: N1_1, serial: ESN_1}
    right: {dp: DUCT_PRS_R, fifth_stage: N1_2, serial: ESN_2}
  conditions:
    # The paper gives no test for fifth-stage bleed. This threshold is an illustration.
    fifth_stage: {at_least: 60}
