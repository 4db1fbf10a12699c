# NASA's simulated C-MAPSS engines. The file has no header.
method: rdae
data:
  kind: cycles
  path: cmapss/train_FD001.txt
  columns: [unit, cycle, setting_1, setting_2, setting_3, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10,
            s11, s12, s13, s14, s15, s16, s17, s18, s19, s20, s21]
  group: unit
  order: cycle
split:
  test: [81, 82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99, 100]
