# A script, as it is: the tuner gives it arguments, and reads what it prints.
command: python q_learning.py --learning-rate {lr} --epsilon {epsilon} --seed {seed} --total-timesteps {steps}
read: {pattern: 'global_step=(?P<step>\d+), episodic_return=(?P<episode_return>\S+)'}
steps: 20_000
trials: 10
baseline: {lr: 0.01, epsilon: 0.3}
params:
  lr: {loguniform: [0.001, 1]}
  epsilon: {loguniform: [0.01, 0.5]}
