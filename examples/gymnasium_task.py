"""Evolve a controller for a Gymnasium environment, save it, and use it in a loop of your own."""

import gymnasium as gym

import neatgpu as ng

result = ng.evolve("CartPole-v1", seed=0)
print(f"solved: {result.solved}, test score {result.test_score:.0f}")
result.champion.save("cartpole.json")

policy = ng.load("cartpole.json")
env = gym.make("CartPole-v1")
policy.reset()
observation, _ = env.reset(seed=1)
total, ended = 0.0, False
while not ended:
    observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
    total, ended = total + reward, terminated or truncated
print(f"one more episode: {total:.0f}")

# With arguments there is no compiled twin, so this one runs as it is, in worker processes.
# Gymnasium's threshold is for slippery ice, so this task needs a target of its own.
config = {"evaluation.episodes": 1, "limits.stop_at": 1}
lake = ng.evolve("FrozenLake-v1", env_args={"is_slippery": False}, config=config, seed=0)
print(f"crossed the lake: {lake.solved}")
