# The HIT inter-shaft bearing data of the RWI-LSTM paper: a folder with data1.npy to data5.npy.
method: rwi-lstm
preset: paper
data:
  path: hit
  layout: hit
