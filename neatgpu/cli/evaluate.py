"""neatgpu evaluate"""

from typing import Annotated

import typer

from neatgpu.api.evaluate import evaluate
from neatgpu.cli.assignments import parsed_assignments
from neatgpu.cli.options import EnvArgOption, RayOption, RunArgument, TaskOption
from neatgpu.policy.policy import schema_of
from neatgpu.tasks.recipe import policy_and_task
from neatgpu.tasks.registry import names_a_game, names_a_planar_task


def evaluate_command(
    run: RunArgument,
    episodes: Annotated[int, typer.Option(help="How many episodes to play.")] = 100,
    seed: Annotated[int, typer.Option(help="Picks the episodes, which no run has seen.")] = 0,
    task: TaskOption = None,
    env_arg: EnvArgOption = None,
    workers: Annotated[
        int | None, typer.Option(help="How many processes share the episodes. By default this one plays them.")
    ] = None,
    ray: RayOption = None,
) -> None:
    """Score a saved champion on fresh episodes of the real environment, or on its dataset's held-out rows."""
    policy, (name, env_args, max_steps) = policy_and_task(run, task)
    compiled = names_a_planar_task(name)  # it has no other real environment, and plain Python would take minutes
    evaluation = evaluate(
        name,
        policy,
        episodes=episodes,
        seed=seed,
        config={"evaluation": {"compiled": compiled, "max_steps": max_steps}},
        device="cpu",
        workers=0 if workers is None and ray is None else workers,
        ray=ray,
        env_args=env_args | parsed_assignments("--env-arg", env_arg),
    )
    schema = schema_of(policy)
    line, scores = f"{name}: {schema.score_name if schema else 'score'} {evaluation.fitness[0]:.5g}", evaluation.scores
    if scores is not None and scores.size > 1:
        line += (
            f", the mean of {scores.size} episodes (sd {scores.std():.3g}, {scores.min():.5g} to {scores.max():.5g})"
        )
    typer.echo(line + (", against the game's default opponent" if names_a_game(name) else ""))
