# Airbus's helicopter accelerometers: a folder with dftrain.h5, dfvalid.h5 and dfvalid_groundtruth.csv.
method: bilstm
preset: paper
data:
  path: airbus
  layout: airbus
  normal: normal
