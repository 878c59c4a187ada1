import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from edgefsl.images.decoding import decode
from edgefsl.images.metadata import without_metadata

SECRET = "52 North, by the gate"


def tagged(image, image_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.ImageDescription] = SECRET
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = SECRET
    image.save(file := io.BytesIO(), image_format, exif=exif.tobytes(), comment=SECRET)
    return file.getvalue()


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("image_format", "mode", "suffix"),
    [
        ("JPEG", "RGB", "jpg"),
        ("PNG", "RGBA", "png"),
        ("WEBP", "RGB", "png"),
        ("HEIF", "RGB", "png"),
        ("GIF", "P", "png"),
        ("TIFF", "CMYK", "tif"),
        ("TIFF", "I;16", "png"),
        ("TIFF", "F", "tif"),
        ("TIFF", "I", "tif"),
    ],
)
def test_the_pixels_stay_and_the_metadata_goes(photo, image_format, mode, suffix, orientation):
    small = photo.resize((64, 48))
    content = tagged(
        (small.convert("L") if mode[0] in "IF" else small).convert(mode), image_format, orientation
    )
    found, bare = without_metadata(content)
    assert SECRET.encode() in content and SECRET.encode() not in bare
    assert (found, decode(bare).digest()) == (suffix, decode(content).digest())


def test_a_truncated_jpeg_is_not_mended_with_grey(photo):
    content = tagged(photo, "JPEG", 1)
    with pytest.raises(OSError, match="truncated"):
        decode(without_metadata(content[: len(content) // 2])[1])


def test_every_readable_sample_file_keeps_its_pixels(shared_data):
    compared = 0
    for path in sorted((shared_data / "formats").glob("*/*")):
        try:
            original = decode(content := path.read_bytes(), max_pixels=10**6)
        except Exception:
            continue
        copy = decode(without_metadata(content)[1])
        assert copy.digest() == original.digest(), path
        assert np.array_equal(copy.samples((32, 32)), original.samples((32, 32))), path
        compared += 1
    assert compared > 50
