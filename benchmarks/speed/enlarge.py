"""Replace every image under a folder by a 9-megapixel JPEG of it, with grain: `enlarge.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

SIZE = (3464, 2598)
# Without grain the files would be far smaller, and quicker to decode, than a camera's.
grain = np.random.default_rng(0).normal(0, 3, (SIZE[1], SIZE[0], 1)).astype(np.int16)

for path in sorted(Path(sys.argv[1]).rglob("*.jpg")):
    pixels = np.asarray(Image.open(path).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR))
    path.unlink()  # it may be a link to the original
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(path, quality=90)
