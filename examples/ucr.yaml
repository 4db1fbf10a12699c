# A data set from the UCR archive: a folder with Name_TRAIN.tsv and Name_TEST.tsv, or one such file.
method: bilstm
data:
  path: Wafer
  layout: ucr
