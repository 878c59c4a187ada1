"""The names and defaults that the library and the command line share. Imports nothing heavy."""

from edgefsl.errors import InputError

BACKENDS = ("auto", "tensorrt", "cuda", "cpu")
PRECISIONS = ("auto", "fp32", "fp16", "int8")
SOLVERS = ("tim-adm", "tim-gd", "prototype", "cosine")
PRIORS = ("estimated", "uniform")

DEFAULT_RESOLUTION, MIN_RESOLUTION, MAX_RESOLUTION = 448, 128, 2048
DEFAULT_FALSE_REJECTS, MIN_FALSE_REJECTS, MAX_FALSE_REJECTS = 0.05, 0.0001, 0.5
DEFAULT_MODEL = "mobilenet"


def check_choice(kind: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"unknown {kind} {value!r}: choose from {', '.join(choices)}")
