"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edgefsl._util import choices
from edgefsl._util.choices import BACKENDS, DEFAULT_MODEL, PRECISIONS, PRIORS, SOLVERS
from edgefsl._util.kinds import Kind
from edgefsl.cli.output import OutputFile

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class InputPath(click.Path):
    """A path to read. Click's own refusal would repeat a URL, or the end of one, with its password."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.access(value, os.F_OK):
            if "://" in str(value):
                self.fail("it is a URL, and only --source takes one", param, ctx)
            if isinstance(param, click.Argument) and ctx and ctx.params.get("source"):
                self.fail("one does not exist: put quotes round a --source that holds spaces", param, ctx)
        return super().convert(value, param, ctx)


EXISTING = InputPath(exists=True, path_type=Path)
FOLDER = InputPath(exists=True, file_okay=False, path_type=Path)


def combine(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def only_once(context: click.Context, parameter: click.Parameter, values: tuple[Any, ...]) -> Any:
    """Refuse a repeated option, of which click would silently keep only the last value."""
    if len(values) > 1:
        raise click.BadParameter("give it once; run the command again for the next")
    return values[0] if values else None


def format_option(*formats: str) -> Decorator:
    """`--format`, passed as `output_format`. The first one is the default."""
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0])


ONCE: dict[str, Any] = {"multiple": True, "callback": only_once}


def source_option(required: bool) -> Decorator:
    return click.option(
        "--source",
        required=required,
        is_eager=True,  # InputPath looks for it
        metavar="SOURCE",
        help="A camera's number, csi or csi:N, a video file, a folder, a URL or a GStreamer pipeline.",
    )


support_option = click.option(
    "--support",
    type=EXISTING,
    required=True,
    **ONCE,
    metavar="DIR|FILE",
    help="A folder with one subfolder a class or with a CSV of labels, or a saved classifier.",
)
output_option = click.option(
    "--output", type=OutputFile(Kind.TEXT), help="Write the results here instead of to stdout."
)
model_option = click.option(
    "--model", metavar="NAME|FILE", default=DEFAULT_MODEL, help="A backbone's name, or a bundle file."
)
backend_option = click.option("--backend", type=click.Choice(BACKENDS), default="auto")
precision_option = click.option("--precision", type=click.Choice(PRECISIONS), default="auto")
model_options = combine(model_option, backend_option, precision_option)

classifier_options = combine(
    click.option(
        "--model",
        metavar="NAME|FILE",
        help=f"A backbone's name, or a bundle file.  [default: the saved classifier's, or {DEFAULT_MODEL}]",
    ),
    backend_option,
    precision_option,
)


def _region(text: str) -> Any:
    from edgefsl.images import Region

    try:
        return Region.of([int(number) for number in text.split(",")])
    except ValueError:
        raise click.BadParameter(f"{text!r} is not X,Y,W,H in whole pixels, such as 0,0,640,480") from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise click.BadParameter(f"{text!r} is not a number of objects")
    return int(text)


def _grid(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    if (text := only_once(context, parameter, texts)) is None:
        return None
    if not (sides := re.fullmatch(r"([1-9]\d*)[x×]([1-9]\d*)", text, re.IGNORECASE)):
        raise click.BadParameter(f"{text!r} is not COLUMNSxROWS, such as 4x2")
    return int(sides[1]), int(sides[2])


def _one_or_named(parse: Callable[[str], Any]) -> Callable[..., Any]:
    """The callback of an option that takes one VALUE, or any number of NAME=VALUE, which give a dict."""

    def callback(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
        if len(texts) == 1 and "=" not in texts[0]:
            return parse(texts[0])
        named: dict[str, Any] = {}
        for text in texts:
            name, _, value = text.rpartition("=")
            if not name:
                raise click.BadParameter(f"{text!r} has no name: give each of several as NAME={value}")
            if name in named:
                raise click.BadParameter(f"{name!r} is given twice")
            named[name] = parse(value)
        return named or None

    return callback


def _clearable(name: str, clears: str, **attributes: Any) -> Decorator:
    """`--NAME`, with a `--no-NAME` that clears the saved value."""
    return combine(
        click.option(f"--{name}", **attributes), click.option(f"--no-{name}", is_flag=True, help=clears)
    )


CLEARABLE = ("normal", "idle", "expect", "roi", "grid", "ignore")
SETTINGS = (*CLEARABLE, "find", "reject", "min_confidence", "resolution", "false_rejects")
# Each is None unless it is given, which leaves the saved classifier's choice in force.
settings_options = combine(
    click.option("--reject/--no-reject", default=None, help="Mark an image that fits no class as unknown."),
    click.option("--min-confidence", type=click.FloatRange(0, 1), help="Mark answers below this for review."),
    _clearable(
        "normal",
        "Classify, and do not inspect.",
        metavar="LABEL",
        help="Inspect for defects. This is the class of good parts.",
    ),
    click.option(
        "--resolution",
        type=click.IntRange(choices.MIN_RESOLUTION, choices.MAX_RESOLUTION),
        metavar="N",
        help="Look at N×N pixels; more find smaller defects and objects.  "
        f"[default: {choices.DEFAULT_RESOLUTION}]",
    ),
    click.option(
        "--false-rejects",
        type=click.FloatRange(choices.MIN_FALSE_REJECTS, choices.MAX_FALSE_REJECTS),
        metavar="RATE",
        help=f"The share of good or known images to reject.  [default: {choices.DEFAULT_FALSE_REJECTS}]",
    ),
    _clearable(
        "idle",
        "Treat a saved idle class as any other.",
        metavar="LABEL",
        help="The class of the empty scene.",
    ),
    click.option(
        "--find/--no-find", default=None, help="Find each object, given an idle class.  [default: find]"
    ),
    _clearable(
        "expect",
        "Clear the saved counts.",
        metavar="N|LABEL=N",
        multiple=True,
        callback=_one_or_named(_count),
        help="Fail an image with another number of objects. Repeatable with labels.",
    ),
    _clearable(
        "roi",
        "Clear the saved regions.",
        metavar="[NAME=]X,Y,W,H",
        multiple=True,
        callback=_one_or_named(_region),
        help="Look only at this region. Repeatable with names: each gets its own answer.",
    ),
    _clearable(
        "grid",
        "Clear the saved grid.",
        metavar="COLUMNSxROWS",
        multiple=True,
        callback=_grid,
        help="Divide the frame, or each region, into cells with their own answers.",
    ),
    _clearable(
        "ignore",
        "Clear the saved areas to leave out.",
        metavar="X,Y,W,H",
        multiple=True,
        callback=lambda context, parameter, texts: [_region(text) for text in texts] or None,
        help="Leave out this area, such as a clock. Repeatable.",
    ),
)


def pop_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """Take `settings_options` out of a command's arguments, and return those given. None clears one."""
    settings = {name: value for name in SETTINGS if (value := arguments.pop(name)) is not None}
    for name in CLEARABLE:
        if arguments.pop(f"no_{name}") and settings.setdefault(name, None) is not None:
            raise click.UsageError(f"give --{name} or --no-{name}, not both")
    if "roi" in settings:
        settings["roi"] = settings["roi"] or {}  # `Classifier.load` takes None for the saved regions
    return settings


solver_option = click.option("--solver", type=click.Choice(SOLVERS), default=SOLVERS[0])
prior_option = click.option(
    "--prior",
    type=click.Choice(PRIORS),
    default=PRIORS[0],
    help="The queries' class proportions. Uniform is the paper's, and fails on uneven folders.",
)
iterations_option = click.option(
    "--iterations", type=click.IntRange(min=0), help="Stop after this many.  [default: 10 for tim-adm]"
)
stopping_options = combine(
    iterations_option,
    click.option(
        "--tolerance", type=click.FloatRange(min=0), help="Stop sooner, once the answers change by less."
    ),
)
solver_options = combine(solver_option, prior_option, stopping_options)
