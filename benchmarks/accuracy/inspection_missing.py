"""Missing pieces: trays of eight real cookies, and a clip of three bottles.

    python -m benchmarks.accuracy.inspection_missing DATA

DATA holds `inspection/cookies/good` and `video/bottles.mp4`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from edgefsl import Classifier, Encoder

# Frames of the clip, model-labelled
EXAMPLES = (0, 45, 90, 150, 420, 450, 870, 900, 1110, 1140)
WHOLE = (15, 60, 120, 435, 885, 1125, 1170)
MISSING = (240, 270, 300, 570, 600, 750, 780, 990, 1020)


def cut_out(path: Path) -> Image.Image:
    """The cookie alone, which is redder than its ground."""
    image = Image.open(path).convert("RGB").crop((0, 96, 576, 672)).resize((200, 200))
    red, _, blue = np.moveaxis(np.asarray(image, int), 2, 0)
    image.putalpha(Image.fromarray(red - blue > 35).convert("L"))
    return image


def tray(cookies: Sequence[Image.Image], seed: int, missing: int | None = None) -> Image.Image:
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.normal(90, 3, (540, 960)).astype(np.uint8)).convert("RGB")
    for number, (x, y) in enumerate(random.integers(-8, 9, (8, 2))):
        cookie = cookies[random.integers(len(cookies))].rotate(random.uniform(0, 360))
        if number != missing:
            image.paste(cookie, (30 + number % 4 * 230 + x, 40 + number // 4 * 250 + y), cookie)
    return image


def report(name: str, encoder: Encoder, *sets: list[Image.Image]) -> None:
    examples, whole, missing = sets
    classifier = Classifier(encoder, normal="good")
    classifier.add("good", examples)
    rejected, found = (sum(one.verdict != "pass" for one in classifier.predict(each)) for each in sets[1:])
    print(f"{name}: {found} of {len(missing)} found, {rejected} of {len(whole)} whole ones rejected")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, encoder = parser.parse_args().data, Encoder("mobilenet")
    cookies = list(map(cut_out, sorted((data / "inspection/cookies/good").iterdir())))
    trays = [tray(cookies, seed) for seed in range(200, 230)]
    report("trays", encoder, trays[:10], trays[10:], [tray(cookies, 300 + n, n % 8) for n in range(20)])
    with av.open(data / "video/bottles.mp4") as clip:
        numbered = enumerate(clip.decode(video=0))
        frames = {n: frame.to_image() for n, frame in numbered if n in EXAMPLES + WHOLE + MISSING}
    report("bottles", encoder, *([frames[n] for n in numbers] for numbers in (EXAMPLES, WHOLE, MISSING)))


if __name__ == "__main__":
    main()
