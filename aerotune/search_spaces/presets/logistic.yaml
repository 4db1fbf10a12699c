logistic:
  # No paper has this baseline. These are the settings that `aerotune run` scores beside its winner.
  paper: {}
  default:
    segment: {choice: [32, 64, 128, 256, 512]}
    c: {log: [1.0e-3, 100.0]}
  smoke:
    c: {log: [1.0e-2, 1.0]}
