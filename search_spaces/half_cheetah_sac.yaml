# SAC on HalfCheetah, across the families of networks. Needs the mujoco extra.
algorithm: sac
env: HalfCheetah-v5
steps: 300_000
trials: 30
params:
  learning_rate: {loguniform: [1e-4, 1e-3]}
  network:
    choice:
      - mlp
      - d2rl
      - concat
      - {pi: mlp, qf: spectral}
      - {pi: mlp, qf: {name: mlp, layer_norm: true, dropout: {loguniform: [0.001, 0.05]}}}
      - {name: fourier, frequencies: 128, scale: {loguniform: [0.001, 0.1]}}
      - {name: siren, first_omega: {loguniform: [0.3, 10]}}
  learning_starts: 10_000
