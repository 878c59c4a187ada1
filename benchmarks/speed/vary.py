"""Make many distinct examples by cropping a few: `vary.py CLASSES OUTPUT COUNT`."""

import sys
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

MAX_MARGIN = 24  # pixels
random = np.random.default_rng(0)

for number, path in zip(range(int(sys.argv[3])), cycle(sorted(Path(sys.argv[1]).glob("*/*")))):
    folder = Path(sys.argv[2], path.parent.name)
    folder.mkdir(parents=True, exist_ok=True)
    with Image.open(path) as image:
        left, top, right, bottom = random.integers(0, MAX_MARGIN, 4).tolist()
        image.crop((left, top, image.width - right, image.height - bottom)).save(folder / f"{number}.jpg")
