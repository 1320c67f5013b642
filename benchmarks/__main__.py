"""`python -m benchmarks`"""

import os
import tempfile
from pathlib import Path

import click

from benchmarks import (
    lambdas,
    live,
    one_shot,
    pipelines,
    round_trips,
    sandbox,
    schedules,
    subagents,
    warm,
    workspace,
)
from benchmarks.agents import Hydrant, Nanobot
from benchmarks.model import InstantModel
from benchmarks.report import HEADER, machine
from tests.support import environment

PARTS = {
    "one-shot": one_shot.measure,
    "warm": warm.measure,
    "live": live.measure,
    "lambdas": lambdas.measure,
    "round-trips": round_trips.measure,
    "sandbox": sandbox.measure,
    "workspace": workspace.measure,
    "schedules": schedules.measure,
    "subagents": subagents.measure,
    "pipelines": pipelines.measure,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--peer",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A virtual environment with nanobot-ai, to run beside Hydrant.",
)
def main(parts: tuple[str, ...], peer: Path | None) -> None:
    """Print the benchmarks as a Markdown table. The default is every part."""
    tokenizers = os.environ.get("TIKTOKEN_CACHE_DIR", "")
    if peer and not ((peer / "bin" / "nanobot").exists() and tokenizers):
        raise click.UsageError("--peer needs nanobot-ai installed there, and TIKTOKEN_CACHE_DIR set.")
    os.environ.update(environment.scrub(os.environ))
    click.echo(f"{machine()}\n\n{HEADER}")
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="hydrant-bench-") as name, InstantModel() as model:
            ours = Hydrant(Path(name, "hydrant"), model)
            theirs = Nanobot(Path(name, "nanobot"), model, peer, Path(tokenizers)) if peer else None
            for row in PARTS[part](ours, theirs):
                click.echo(row)


if __name__ == "__main__":
    main()
