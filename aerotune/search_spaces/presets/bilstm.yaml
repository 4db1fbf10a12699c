# A setting that a preset leaves out has its default, which is the paper's value. Its text gives T, the
# batch size and the compression ratio. The other values are assumed.
bilstm:
  paper: {}
  default:
    <<: &network
      <<: &frames
        representation: {choice: [framewise, raw, spectra, dense]}
        compression: 0.2
        steps: {choice: [2, 4, 8, 16, 32]}
        segment: {choice: [32, 64, 128, 256]}
        frame_overlap: {choice: [0.0, 0.5, 0.75]}
        max_frame: 256
        scaling: standard
        # Tried first, after the paper's values.
        start:
          - &steady {representation: spectra, steps: 2, segment: 128, frame_overlap: 0.75, hidden: 32, epochs: 30,
                     learning_rate: 5.0e-3, weight_decay: 3.0e-3, batch_size: 32, voting: inverse_variance, clusters: 6}
          - {<<: *steady, steps: 4, segment: 64}
          - {<<: *steady, representation: raw, epochs: 60, clusters: 4, learning_rate: 1.0e-2, weight_decay: 1.0e-4}
      hidden: {choice: [16, 32]}
      pooling: mean
      learning_rate: {log: [1.0e-3, 2.0e-2]}
      weight_decay: {log: [1.0e-5, 1.0e-2]}
      batch_size: {choice: [32, 64]}
      clip_norm: 1
    epochs: {choice: [15, 30, 60]}
    members: 15
    members_per_step: 5
    clusters: {int: [3, 8]}
    voting: {choice: [precision, inverse_variance]}
    tune_threshold: true
  smoke:
    <<: &smoke-network
      <<: &smoke-frames
        representation: spectra
        steps: 8
        max_frame: 64
        scaling: standard
      hidden: 8
      pooling: mean
      learning_rate: {log: [3.0e-3, 3.0e-2]}
      epochs: 4
    members: 4
    members_per_step: 2
    clusters: 2

# The single networks are balanced by SMOTE, so that the ensemble's sampling meets a fair rival.
plain-bilstm: &single-network
  paper: {}
  default:
    <<: *network
    smote: true
    epochs: 4
    rounds: 8
  smoke:
    <<: *smoke-network
    smote: true
    epochs: 2
    rounds: 2
ga-bilstm: *single-network
lstm: *single-network
gru: *single-network
attention-lstm: *single-network
cnn-lstm: *single-network

svm:
  paper: {}
  default:
    <<: *frames
    c: {log: [1.0e-2, 100.0]}
  smoke:
    <<: *smoke-frames
    c: {log: [0.1, 10.0]}

elm:
  paper: {}
  default:
    <<: *frames
    hidden: {log: [100, 2000]}
    ridge: {log: [0.1, 1000.0]}
  smoke:
    <<: *smoke-frames
    hidden: 50
    ridge: {log: [0.1, 10.0]}
