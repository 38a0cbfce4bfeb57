"""A task of your own in a plane: a crawler with one jointed arm must shove a crate along the floor."""

import neatgpu as ng
from neatgpu import planar

TRUNK, UPPER_ARM, FOREARM, CRATE = range(4)


def start(world, rng):
    world.poses[CRATE, 0] += rng.uniform(0.0, 0.5)


def observe(world):
    arm = [world.hinge_angle(0), world.hinge_angle(1), world.hinge_speed(0), world.hinge_speed(1)]
    return [*arm, world.poses[TRUNK, 2], world.touches_terrain(FOREARM)]


def step(world, action):
    before = world.poses[CRATE, 0]
    world.advance(5.0 * action)
    return world.poses[CRATE, 0] - before, abs(world.poses[TRUNK, 2]) > 1.5


shove = planar.task(
    "shove",
    bodies=[
        planar.Body(planar.box(0.0, 0.0, 1.0, 0.4), friction=0.1),
        planar.Body(planar.box(-0.6, 0.3, 0.0, 0.4)),
        planar.Body(planar.box(-1.2, 0.3, -0.6, 0.4), friction=1.0),
        planar.Body(planar.box(1.5, 0.0, 2.0, 0.5), density=0.5, friction=0.1),
    ],
    hinges=[
        planar.Hinge(TRUNK, UPPER_ARM, (0.0, 0.35), low=-1.0, high=1.0, torque=3.0),
        planar.Hinge(UPPER_ARM, FOREARM, (-0.6, 0.35), low=0.0, high=2.5, torque=3.0),
    ],
    terrain=[planar.box(-10, -1, 50, 0)],
    actions=2,
    start=start,
    observe=observe,
    step=step,
    max_steps=250,
    threshold=3.0,  # metres
)

if __name__ == "__main__":
    result = ng.evolve(shove, seed=0, out="runs/shove")
    print(f"solved: {result.solved}, the crate moves {result.test_score:.1f} m")
    print("watch it with: neatgpu play runs/shove --task own_planar_task:shove")
