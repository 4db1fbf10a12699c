# Case Western Reserve University's bearings, with a manifest: path, label, fault_size, rpm, sample_rate.
# One class at one fault size is one bearing, so this tests on bearings that training never saw.
method: rwi-lstm
data:
  path: cwru/manifest.csv
  group: fault_size
  fault_orders: [5.415, 3.585, 4.714]
split:
  test: [21]
params:
  features: envelope
