# Your own network: cnn.py lies beside this file. Point data.path at your recordings.
name: cnn
method: cnn:CnnMethod
data:
  path: data/manifest.csv
params:
  window: 1024
search:
  trials: 8
