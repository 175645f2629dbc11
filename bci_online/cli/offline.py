"""The commands that work on many people's recordings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bci_online.cli import options
from bci_online.errors import UserError, require_extra
from bci_online.runtime.terminal import say

if TYPE_CHECKING:
    from bci_online.session.settings import Settings

_DECODERS = (
    "sp-mdm, windowed-sp-mdm, mdm, tangent, csp-lda, spd-mani-net, spd-mani-net-reg or FILE.py:NAME"
)
_SESSION_FLAGS = (
    "events",
    "classes",
    "labels",
    "cap",
    "board",
    "channels",
    "drop",
    "learn",
    "learn_every",
)

_shared = options.together(
    click.argument("data"),
    options.config,
    options.events,
    click.option("--classes", metavar="left,right,...", help="Use only these.  [default: all]"),
    options.labels,
    options.board,
    options.channels,
    options.drop,
    click.option("--exclude", metavar="PERSON", multiple=True, help="Leave a person out."),
    options.switch("simulated", "Also use the sessions of the simulated participant."),
    options.epochs,
    click.option("--covariance", type=click.Choice(["ridge", "oas"]), help="[default: ridge]"),
    options.switch("plain", "The published decoders alone: no mirroring and no spatial filter."),
    click.option("--preset", metavar="NAME", help="The paper's net, such as two-class-22."),
)


def _settings(config: tuple[Path, ...], flags: dict[str, Any]) -> "Settings":
    from bci_online.files.study import load_settings

    session = {name: flags.pop(name, None) for name in _SESSION_FLAGS}
    offline = {
        name: ",".join(value) if isinstance(value, tuple) else value
        for name, value in flags.items()
        if value not in (None, ())
    }
    return load_settings(config, {**session, "offline": offline})


@click.command()
@click.option("--out", type=options.PATH, required=True, metavar="MODEL", help="The file to write.")
@click.option("--decoder", "decoders", metavar="NAME", help=f"{_DECODERS}.  [default: sp-mdm]")
@_shared
@options.switch(
    "rest", "Also keep the time before each cue, for the class rest and self-paced use."
)
@click.option("--credit", metavar="TEXT", help="Whose data it is. The model carries this.")
def train(data: str, out: Path, config: tuple[Path, ...], **flags: Any) -> None:
    """Fit a source model on other people's recordings.

    DATA is a folder with one subfolder per person, such as recordings/, or moabb:NAME.
    """
    from bci_online.decoders.description import described
    from bci_online.decoders.model_file import is_model_file, save_model
    from bci_online.offline import training

    if out.is_dir() or (out.is_file() and out.stat().st_size and not is_model_file(out)):
        raise UserError(f"{out} exists and is not a model. Give --out a new file's name.")
    model = training.train(data, _settings(config, flags))
    save_model(model, out)
    for name, text in described(model):
        say(f"{name}: {text}")
    say(f"Written. Use it with --model {out.resolve()}")


@click.command()
@click.option("--out", type=options.PATH, metavar="DIR", help="[default: validation/NAME-OF-DATA]")
@click.option(
    "--decoder",
    "decoders",
    metavar="NAME",
    multiple=True,
    help=f"{_DECODERS}; several, or all.  [default: sp-mdm]",
)
@click.option(
    "--mode",
    "modes",
    metavar="MODE",
    multiple=True,
    help="A value of MOABB's CrossSubjectMode; several, or all.  "
    "[default: train_and_target_unlabeled_20p]",
)
@click.option(
    "--protocol",
    type=click.Choice(["cross-subject", "cross-session", "pooled", "within-session"]),
    help="Train on the other people, on the person's first session, on everyone's first, or on "
    "the rest of the same session.  [default: cross-subject]",
)
@_shared
@options.learning
@options.switch("zero-phase", "MOABB's preprocessing, for comparing with papers. Implies --plain.")
@click.option("--jobs", type=int, metavar="N", help="Local processes.  [default: one per core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the folds on this Dask cluster.")
def validate(data: str, out: Path | None, config: tuple[Path, ...], **flags: Any) -> None:
    """Score decoders and calibrations, leaving one person out at a time.

    DATA is a folder with one subfolder per person, or moabb:NAME. The same command again resumes.
    """
    require_extra("moabb", "offline", "validate")
    from bci_online.offline import validation

    out = out or Path("validation", Path(data.removeprefix("moabb:")).resolve().name)
    validation.validate(data, _settings(config, flags), out)
    say(f"Written to {out}: results.csv, predictions.csv, summary.md and the plots.")
