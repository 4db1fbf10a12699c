# A setting that a preset leaves out has its default, which is the paper's value.
# The paper gives no learning rate, epochs, batch size or sequence length: ours are assumed.
rwi-lstm:
  paper: {}
  default: &lstm-default
    <<: &layers
      window: {choice: [1024, 2500, 4096, 8192]}
      overlap: 0.5
      median_span: 1
      mean_span: 1
      scale_signal: false
      remove_offset: true
      features: {choice: [statistics, envelope, statistics+bands, statistics+envelope, statistics+bands+envelope]}
      envelope_carrier: {choice: [both, whitened]}
      envelope_harmonics: {choice: [1, 3]}
      channel_mode: {choice: [joined, rows]}
      denoise: {choice: [false, true]}
      outliers: {choice: [none, all]}
      scaling: {choice: [minmax, standard, quantile]}
    sequence_length: {choice: [1, 2, 4, 8]}
    sequence_overlap: 0.75
    hidden: {choice: [10, 16, 32]}
    pooling: mean
    learning_rate: {log: [1.0e-3, 3.0e-2]}
    weight_decay: {log: [1.0e-5, 1.0e-1]}
    batch_size: {choice: [32, 64]}
    rounds: 40
    # Tried first, after the paper's values.
    start:
      - &steady {window: 8192, features: envelope, sequence_length: 1, denoise: false, outliers: none,
                 envelope_carrier: whitened, envelope_harmonics: 1,
                 scaling: standard, hidden: 16, learning_rate: 3.0e-3, weight_decay: 2.0e-2, batch_size: 32}
      - {<<: *steady, window: 4096, features: statistics+bands+envelope, envelope_carrier: both, weight_decay: 1.0e-3}
  smoke: &lstm-smoke
    <<: &smoke-layers
      window: 256
      median_span: 1
      mean_span: 1
      scale_signal: false
      channel_mode: joined
      denoise: false
      outliers: none
      scaling: standard
    sequence_length: 4
    learning_rate: {log: [3.0e-3, 3.0e-2]}
    epochs: 2
    rounds: 2

plain-lstm:
  paper: {}
  default: *lstm-default
  smoke: *lstm-smoke

slfn:
  paper: {}
  default:
    <<: *layers
    hidden: {choice: [10, 16, 32]}
    learning_rate: {log: [1.0e-3, 3.0e-2]}
    weight_decay: {log: [1.0e-4, 1.0]}
    epochs: 100
  smoke:
    <<: *smoke-layers
    learning_rate: {log: [3.0e-3, 3.0e-2]}
    epochs: 10

forest:
  paper: {}
  default:
    <<: *layers
    # Trees do not care about scale, and are class-weighted.
    scaling: minmax
    smote: false
    min_leaf: {log: [1, 16]}
  smoke:
    <<: *smoke-layers
    trees: 10
    min_leaf: {int: [1, 4]}
