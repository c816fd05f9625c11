algorithm: dqn
env: {id: "fence:Fence", frame_skip: 2}
steps: 400
eval: {episodes: 2}
compile: false
params: {net_arch: [8], learning_starts: 20, learning_rate: 0.01, gamma: 0.5, buffer_size: 400, target_update_interval: 20}
