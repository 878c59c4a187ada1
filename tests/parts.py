"""Drawn parts to inspect: brushed plates, each with its own grain, and defects to put on them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edgefsl import Classifier

SIZE = (240, 160)
RESOLUTION = 192  # small, so that the tests are quick


def plate(seed, size=SIZE):
    grain = np.random.default_rng(seed).normal(150, 14, size[::-1]).clip(0, 255).astype(np.uint8)
    grey = Image.fromarray(grain).filter(ImageFilter.BoxBlur((3, 0)))
    return Image.merge("RGB", (grey, grey, grey.point(lambda value: value + 20)))


def scratched(seed, at=(150, 40), size=SIZE):
    image = plate(seed, size)
    ImageDraw.Draw(image).line([at, (at[0] + 24, at[1] + 24)], "#202020", 3)
    return image


def stained(seed, at=(60, 90)):
    image = plate(seed)
    ImageDraw.Draw(image).ellipse([at, (at[0] + 26, at[1] + 26)], "#b04010")
    return image


def belt(seed):
    """The scene with no part in it."""
    noise = np.random.default_rng(seed).integers(0, 12, (*SIZE[::-1], 1), np.uint8)
    slats = (np.arange(SIZE[0]) // 20 % 2 * 50).astype(np.uint8)[:, None]
    return Image.fromarray(noise + slats + np.uint8([10, 60, 20]))


def screw(degrees, size=SIZE):
    image = Image.new("L", (400, 400), 200)
    drawing = ImageDraw.Draw(image)
    drawing.polygon([(140, 178), (155, 192), (260, 196), (260, 204), (155, 208), (140, 222)], 60)
    for x in range(190, 255, 9):
        drawing.line([(x, 187), (x + 5, 213)], 30, 3)
    left, top = (400 - size[0]) // 2, (400 - size[1]) // 2
    return image.rotate(degrees, Image.Resampling.BICUBIC).crop((left, top, left + size[0], top + size[1]))


def tray(seed, missing=None):
    """Eight washers on a plain tray, each a little out of place. One may be missing."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.normal(90, 2, (160, 320)).astype(np.uint8))
    for number, (x, y) in enumerate(random.integers(-2, 3, (8, 2))):
        if number != missing:
            left, top = 18 + number % 4 * 80 + x, 18 + number // 4 * 80 + y
            ImageDraw.Draw(image).ellipse([left, top, left + 44, top + 44], outline=210, width=12)
    return image


def inspecting(encoder, examples, **settings):
    classifier = Classifier(encoder, **{"normal": "good", "resolution": RESOLUTION, **settings})
    classifier.add("good", examples)
    return classifier


def anomalies(classifier, images):
    return [prediction.anomaly for prediction in classifier.predict(images)]


def covers(box, x, y):
    return box.x <= x <= box.x + box.width and box.y <= y <= box.y + box.height


def write_folder(folder, **classes):
    for label, images in classes.items():
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(images):
            image.save(folder / label / f"{number}.png")
    return folder
