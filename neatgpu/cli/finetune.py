"""neatgpu finetune"""

import typer

from neatgpu.api.finetune import finetune, tuning_config
from neatgpu.cli.assignments import parsed_assignments
from neatgpu.cli.options import (
    ConfigOption,
    DeviceOption,
    EnvArgOption,
    GenerationsOption,
    OutOption,
    RayOption,
    RunArgument,
    SecondsOption,
    SeedOption,
    SetOption,
    StepsOption,
    StopAtOption,
    TaskOption,
    WorkersOption,
)
from neatgpu.cli.running import limit_flags, outcome, setting_changes
from neatgpu.storage.run_folder import fresh_path
from neatgpu.tasks.recipe import policy_and_task


def finetune_command(
    run: RunArgument,
    config: ConfigOption = None,
    changes: SetOption = None,
    seed: SeedOption = None,
    generations: GenerationsOption = None,
    steps: StepsOption = None,
    seconds: SecondsOption = None,
    stop_at: StopAtOption = None,
    task: TaskOption = None,
    env_arg: EnvArgOption = None,
    device: DeviceOption = "auto",
    workers: WorkersOption = None,
    ray: RayOption = None,
    out: OutOption = None,
) -> None:
    """Train a saved champion's weights by PPO, in a new run folder."""
    policy, recipe = policy_and_task(run, task)
    settings = tuning_config(recipe.name, recipe.max_steps, config)
    settings = settings.updated(setting_changes(changes, limit_flags(generations, steps, seconds, stop_at)))
    env_args, folder = parsed_assignments("--env-arg", env_arg), out or fresh_path(f"{recipe.name}-finetuned")
    result = finetune(
        policy,
        recipe.name,
        config=settings,
        seed=seed,
        out=folder,
        device=device,
        workers=workers,
        ray=ray,
        env_args=env_args,
    )
    typer.echo(outcome(result))
