algorithm: dqn
env: PongNoFrameskip-v4
steps: 1000
