# A setting that a preset leaves out has its default. The paper gives the layers' width.
# Its optimiser, learning rate, batch size and epochs are assumed.
rdae: &autoencoder
  paper: {}
  default:
    hidden: {choice: [16, 32, 60]}
    learning_rate: {log: [3.0e-4, 1.0e-2]}
    weight_decay: {log: [1.0e-7, 1.0e-3]}
    batch_size: {choice: [32, 64, 128]}
    scaling: {choice: [minmax, standard]}
    false_alarm_rate: &false-alarms {choice: [0.0, 0.004]}
    epochs: 10
    rounds: 12
  smoke:
    learning_rate: {log: [1.0e-3, 1.0e-2]}
    epochs: 10
    rounds: 2
dae: *autoencoder

kpca:
  paper: {}
  default:
    gamma: {log: [0.01, 100.0]}
    scaling: {choice: [minmax, standard]}
    false_alarm_rate: *false-alarms
  smoke:
    gamma: {log: [0.1, 10.0]}

pca:
  paper: {}
  default:
    scaling: {choice: [minmax, standard]}
    false_alarm_rate: {uniform: [0.0, 0.01]}
