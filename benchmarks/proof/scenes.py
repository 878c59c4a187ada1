"""Small jobs for inspection, regions and finding, composed from the shipped photos."""

from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"
COOKIES = EXAMPLES / "cookies"
FRAME, OBJECT, PLACES = (640, 480), (140, 140), [(40, 60), (250, 280), (440, 90)]


def turned_cookies(folder: Path) -> list[object]:
    """Parts that lie at another angle than any example's, so that they must be aligned."""
    for turns, path in enumerate(sorted((COOKIES / "query").iterdir())):
        _save(Image.fromarray(np.rot90(Image.open(path), turns)), folder / path.name)
    return ["--support", COOKIES / "support", "--query", folder, "--normal", "good"]


def trays(folder: Path) -> list[object]:
    """Two cookies a frame, in a grid."""
    for part in "support/good", "query":
        cookies = [np.asarray(Image.open(path)) for path in sorted((COOKIES / part).iterdir())]
        for number, pair in enumerate(zip(cookies, cookies[1:] + cookies[:1], strict=True)):
            _save(Image.fromarray(np.hstack(pair)), folder / part / f"{number}.png")
    return ["--support", folder / "support", "--query", folder / "query", "--normal", "good", "--grid", "2x1"]


def belt(folder: Path) -> list[object]:
    """The waste photos as objects on a plain belt: one in each example, and three in each query."""
    random = np.random.default_rng(0)

    def frame(paths: list[Path]) -> Image.Image:
        image = Image.fromarray(random.normal((30, 70, 50), 2, (*FRAME[::-1], 3)).astype(np.uint8))
        for path, place in zip(paths, random.permutation(PLACES), strict=False):
            image.paste(Image.open(path).resize(OBJECT), tuple(place))
        return image

    for number in range(5):
        _save(frame([]), folder / "support" / "empty" / f"{number}.png")
    for path in sorted((EXAMPLES / "support").glob("*/*")):
        _save(frame([path]), folder / "support" / path.parent.name / f"{path.stem}.png")
    queries = sorted((EXAMPLES / "query").iterdir())
    for number in range(4):
        _save(frame(queries[number::4]), folder / "query" / f"{number}.png")
    return ["--support", folder / "support", "--query", folder / "query", "--idle", "empty", "--expect", "3"]


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
