"""`report`: a run as one HTML page that needs no other file."""

import base64
import contextlib
import html
import string
import warnings
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neatgpu.config.settings import CUSTOM_SEARCH, Config
from neatgpu.errors import UsageError
from neatgpu.genome.document import activations_in, opened_document
from neatgpu.genome.genome import Genome, genome_from_section, hidden_count
from neatgpu.kernels.activations import standing_in_for
from neatgpu.policy.policy import Policy, policy_from_section, schema_of
from neatgpu.policy.schema import Schema
from neatgpu.reporting.findings import Findings, baseline_name, findings_of
from neatgpu.reporting.findings_file import kept_findings
from neatgpu.runs.records import Metrics
from neatgpu.storage.files import MAX_CONFIG_BYTES, StrPath, loading, read_text, write_text
from neatgpu.storage.run_folder import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    FINDINGS_FILE,
    FRONT_FILE,
    METRICS_FILE,
    SUMMARY_FILE,
    read_summary,
    refuse_run_file,
)
from neatgpu.tasks.names import captions_of, known_names, names_of
from neatgpu.tasks.recipe import imported, parsed_recipe
from neatgpu.tasks.resolve import TaskLike
from neatgpu.tasks.revisiting import revisited

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def report(run: StrPath, out: StrPath | None = None, *, task: TaskLike | None = None) -> Path:
    """Write one HTML page with a run's plots, champion and settings, and return its path.

    Args:
        run: The run's folder. The run may still be going.
        out: The file to write, which by default is `report.html` in that folder.
        task: The run's task, to show the importance of the inputs. It is not needed for a built-in task or a dataset.
    """
    from neatgpu.genome.drawing import network_figure
    from neatgpu.reporting import figures

    if not Path(run, METRICS_FILE).is_file():
        raise UsageError(f"{run} is not a run folder: there is no {Path(run, METRICS_FILE)}")
    if isinstance(task, str):
        imported(None, task)  # its module may register the champion's genes
    history = figures.history_in(run)
    has_map = history[-1].coverage is not None
    with opened_document(run) as document, standing_in_for(activations_in(document)):
        policy = policy_from_section(document, genome_from_section(document["genome"]))
        genome, captions = policy.genotype, {} if "genotype" in document else captions_of(policy)
        champion, figure = _described(genome), network_figure(genome.nodes, genome.connections, captions)
        network = _image(figure, "The champion's network", "network")
        if "genotype" in document:
            champion += " This is the genome that evolved, from which an encoding makes the network."
        family = _family_plots(run, is_encoded="genotype" in document, has_map=has_map)
        title = document.get("recipe", {}).get("name") or Path(run).resolve().name
    schema, (findings, baseline) = schema_of(policy), _findings_part(run, policy, task)
    with loading(run):
        first = [figures.coverage, figures.qd_score, figures.fitness] if has_map else [figures.fitness, figures.species]
        drawn = [*first, figures.size, figures.phases]
        drawn += [figures.race] * (history[-1].species_scores is not None)
        drawn += [figures.ppo] * any(metrics.explained_variance is not None for metrics in history)
        plots = "".join(_image(plot(history), f"Plot of {plot.__name__} by generation") for plot in drawn)
        facts, settings = _facts(history[-1], {}, schema, baseline) | {"Outcome": "unknown"}, ""
    with _unless_damaged(Path(run, SUMMARY_FILE)):
        summary = read_summary(run)
        facts, title = _facts(history[-1], summary, schema, baseline), summary.get("task") or title
    with _unless_damaged(Path(run, CONFIG_FILE)):
        settings = read_text(Path(run, CONFIG_FILE), MAX_CONFIG_BYTES)
    page = string.Template(resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(str(title)),
        facts="".join(f"<div><dt>{name}</dt><dd>{html.escape(str(fact))}</dd></div>" for name, fact in facts.items()),
        plots=family + plots,
        champion=champion,
        network=network,
        findings=findings,
        config="".join(f"<pre>{html.escape(section)}</pre>" for section in settings.split("\n\n")),
    )
    file = Path(run, "report.html") if out is None else Path(out)
    refuse_run_file(file)
    write_text(file, page)
    return file


@contextlib.contextmanager
def _unless_damaged(file: Path) -> Iterator[None]:
    """Make a part of the page from a file that the rest can do without."""
    try:
        with loading(file):
            yield
    except UsageError:
        warnings.warn(f"{file} cannot be read, so the report leaves out what it holds", stacklevel=1)


def _image(figure: "Figure", description: str, kind: str = "plot") -> str:
    from neatgpu.genome.drawing import svg_of

    data = base64.b64encode(svg_of(figure).encode()).decode()
    return f'<img class="{kind}" alt="{description}" src="data:image/svg+xml;base64,{data}">'


def _findings_part(run: StrPath, policy: Policy, task: TaskLike | None) -> tuple[str, float | None]:
    """The sections of the findings, and a dataset's baseline."""
    from neatgpu.reporting.findings_page import unmeasured

    if task is not None:
        return _shown(_measured(run, policy, task), policy)
    with _unless_damaged(Path(run, FINDINGS_FILE)):
        if (kept := kept_findings(run)) is not None:
            return _shown(kept, policy)
    if known_names(policy) is None:  # any other task may take hours, or need what only its owner has
        return unmeasured("that needs the task, which --task or task= gives"), None
    try:
        return _shown(_measured(run, policy, None), policy)
    except UsageError as error:
        return unmeasured(str(error)), None


def _measured(run: StrPath, policy: Policy, task: TaskLike | None) -> Findings:
    recipe = parsed_recipe(policy.recipe)
    was_watched = recipe is not None and task in (None, recipe.name) and "render_mode" in recipe.env_args
    with revisited(run, task, {"render_mode": None} if was_watched else {}, workers=0) as visit:
        return findings_of(visit)


def _shown(findings: Findings, policy: Policy) -> tuple[str, float | None]:
    from neatgpu.reporting import findings_page

    schema, sections = schema_of(policy), findings_page.importance_section(findings, names_of(policy))
    if schema is None:
        return sections, None
    if schema.classes:
        sections += findings_page.confusion_section(findings, schema)
    else:
        plots = (_image(figure, "Plot of the residuals") for figure in findings_page.residual_figures(findings, schema))
        sections += f'<h2>Residuals</h2>\n<div class="plots">{"".join(plots)}</div>'
    return sections, float(findings["baseline"])


def _family_plots(run: StrPath, is_encoded: bool, has_map: bool) -> str:
    from neatgpu.reporting import elites_figure, family_figures

    plots = ""
    with _unless_damaged(checkpoint := Path(run, CHECKPOINT_FILE)):
        if checkpoint.is_file() and has_map:
            if elites_figure.stored_map(run) is not None:
                plots += _image(elites_figure.elites(run), "Plot of the elites")
        elif checkpoint.is_file() and family_figures.stored_behaviours(run):
            plots += _image(family_figures.behaviours(run), "Plot of the behaviours")
    with _unless_damaged(front := Path(run, FRONT_FILE)):
        if front.is_file():
            plots += _image(family_figures.front(run), "Plot of the front")
    with _unless_damaged(config := Path(run, CONFIG_FILE)):
        if is_encoded and Config.load(config).encoding == "hyperneat":
            plots += _image(family_figures.substrate(run), "Plot of the substrate")
    return plots


def _facts(last: Metrics, summary: dict[str, Any], schema: Schema | None, baseline: float | None) -> dict[str, object]:
    test_score = summary.get("test_score")
    test_name = f"Test score: {schema.score_name}" if schema else "Test score"
    outcomes = {True: "solved", False: "fitted" if schema else "not solved", None: "unfinished"}
    facts = {
        "Outcome": outcomes[summary.get("solved")],
        test_name: None if test_score is None else f"{test_score:.5g}",
        f"Baseline: {baseline_name(bool(schema and schema.classes))}": None if baseline is None else f"{baseline:.5g}",
        "Validation score": f"{last.champion_score:.5g}",
        "Coverage": None if last.coverage is None else f"{last.coverage:.1%}",
        "QD score": None if last.qd_score is None else f"{last.qd_score:,.7g}",
        "Generations": f"{last.generation:,}",
        "Evaluations": f"{last.evaluations:,}",
        "Environment steps": f"{last.env_steps:,}" if last.env_steps else None,
        "Time": f"{summary.get('seconds', last.seconds):,.1f} s",
        "Search": summary.get("search", "").removeprefix(CUSTOM_SEARCH) or None,
        "Device": summary.get("device"),
        "Seed": summary.get("seed"),
    }
    return {name: fact for name, fact in facts.items() if fact is not None}


def _described(genome: Genome) -> str:
    shown = genome.pruned()
    counts = {
        "Inputs": shown.inputs,
        "hidden nodes": hidden_count(shown),
        "outputs": shown.outputs,
        "connections": len(shown.connections),
    }
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items()) + ". Only expressed genes are shown."
