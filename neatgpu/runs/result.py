"""Summing a finished run up."""

from pathlib import Path

from neatgpu.genome.population import Population
from neatgpu.runs.ancestry import family_tree
from neatgpu.runs.loop import Run
from neatgpu.runs.records import Result, Tradeoff
from neatgpu.tasks.batch import Batch
from neatgpu.tasks.task import Evaluation


def result_of(run: Run, stopped_by: str, folder: Path | None) -> Result:
    """Test the champion, and gather what the run found.

    This comes after the last checkpoint, so a run that resumes from there is as if it had never stopped.
    """
    validation, last, population = run.validation, run.history[-1], run.last_batch.population
    earlier_steps = validation.steps
    if not validation.is_due(last.generation):
        run.review(run.last_batch, Evaluation(population.fitness)).result()
    champion = run.champion
    test_score, test_steps = champion.score, validation.steps - earlier_steps
    if run.task.noisy:
        test = validation.episodes.test(champion.policy)
        test_score, test_steps = float(test.fitness[0]), test_steps + test.steps
    front, front_steps = _front_of(run)
    return Result(
        solved=validation.criteria.solved_by(champion, test_score),
        has_target=validation.criteria.target is not None or champion.passed is not None,
        champion=champion.policy,
        test_score=test_score,
        validation_score=champion.score,
        stopped_by=stopped_by,
        generations=last.generation,
        evaluations=last.evaluations,
        env_steps=last.env_steps,
        test_steps=test_steps + front_steps,
        seconds=run.seconds,
        device=run.start.device,
        folder=folder,
        config=run.config,
        population=population,
        history=tuple(run.history),
        ancestry=family_tree(run.ancestry, champion.policy.genotype.id) if run.config.record.ancestry else None,
        front=front,
        archives=run.search.archives() | run.league.archives(),
        map_bounds=run.search.map_bounds(),
    )


def _front_of(run: Run) -> tuple[tuple[Tradeoff, ...], int]:
    """The search's Pareto front under the champion's normalization, and the steps that it took to score."""
    episodes, policy, steps = run.validation.episodes, run.champion.policy, []

    def assess(genomes: Population, count: int) -> Evaluation:
        evaluation = episodes.submit(Batch(genomes), count, policy.normalization).result()
        steps.append(evaluation.steps)
        return evaluation

    members = run.search.front(policy.genotype, assess)
    return tuple(Tradeoff(episodes.policy(genome, policy.normalization), own) for genome, own in members), sum(steps)
