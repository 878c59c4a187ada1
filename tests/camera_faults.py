"""Simulated camera faults, and changes that are none."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edgefsl.images import DecodedImage
from edgefsl.locating.crop import Crop
from edgefsl.locating.image_check import Appearance
from edgefsl.solvers.features import thumbnails_of


def appearance_of(image, **fields):
    whole = Crop.whole(DecodedImage.of(image))
    crop = Crop(whole.image, whole.region, **fields)
    pixels = crop.pixels((224, 224))
    return Appearance.of(pixels, thumbnails_of(pixels[None])[0], crop)


def exposed(image, gain=1.0, offset=0.0, noise=0.0):
    samples = np.asarray(image, np.float32) * gain + offset
    if noise:
        samples += noise * np.random.default_rng(0).standard_normal((*samples.shape[:2], 1), np.float32)
    return Image.fromarray(samples.clip(0, 255).astype(np.uint8))


def blurred(image, share):
    """By a share of the longer side, with the sensor's noise on top."""
    return exposed(image.filter(ImageFilter.GaussianBlur(share * max(image.size))), noise=2)


def captioned(image):
    size = max(min(image.size) // 16, 6)
    ImageDraw.Draw(image).text((size, 0), "CAM 1  12:00:00", "white", font_size=size)
    return image


def with_glare(image):
    y, x = np.ogrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    return exposed(image, offset=400 * np.exp(-((x - 0.2) ** 2 + y**2) / 0.8)[..., None])


def through_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


def through_h264(image, crf):
    """The last of ten frames of a stream."""
    import av

    with av.open(file := io.BytesIO(), "w", "matroska") as container:
        stream = container.add_stream("libx264", 30, options={"crf": str(crf), "preset": "veryfast"})
        stream.width, stream.height, stream.thread_count = image.width // 2 * 2, image.height // 2 * 2, 1
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as container:
        return list(container.decode(video=0))[-1].to_image()


HARMLESS = {
    "30% darker": lambda image: exposed(image, 0.7),
    "20% brighter": lambda image: exposed(image, 1.2),
    "noise": lambda image: exposed(image, noise=6),
    "slightly soft": lambda image: blurred(image, 0.0015),
    "JPEG": through_jpeg,
}
FAULTS = {
    "covered, black": lambda image: exposed(image, 0),
    "covered, grey": lambda image: exposed(image, 0, np.mean(image)),
    "covered, noisy": lambda image: exposed(image, 0, np.mean(image), noise=15),
    "covered, caption": lambda image: captioned(exposed(image, 0, np.mean(image), noise=5)),
    "light off": lambda image: captioned(exposed(image, 0.2, noise=3)),
    "glare": with_glare,
    "veiling glare": lambda image: exposed(image, 0.35, 165),
    "blur of 1%": lambda image: captioned(blurred(image, 0.01)),
    "blur of 2%": lambda image: blurred(image, 0.02),
}
