import io
import os
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin
from synthetic import deepen, png_chunk, write_16_bit_png, write_png, write_tiff

from edgefsl.bundle import Preprocessing
from edgefsl.errors import ImageError, InputError
from edgefsl.images import Framing, NamedImage, Region, kept_side, read_image
from edgefsl.images.decoding import decode

ANIMATIONS = ("iss634.webp", "iss634.gif", "chi.gif")
WHOLE = Preprocessing(224, None, "bicubic", (0, 0, 0), (1, 1, 1))


def load_pixels(source, preprocessing):
    return Framing().read(source, kept_side(preprocessing)).network_pixels(preprocessing)


def samples_of(path):
    return decode(path).pixels


def difference(first, second):
    return np.abs(load_pixels(first, WHOLE).astype(int) - load_pixels(second, WHOLE)).mean()


@pytest.mark.parametrize(
    ("name", "mode", "options", "limit"),
    [
        ("a.JPG", "RGB", {"progressive": True, "quality": 95}, 1),
        ("a.jpeg", "CMYK", {"quality": 95}, 1.5),
        ("a.mpo", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (9, 9))], "quality": 95}, 1),
        ("a.png", "RGB", {}, 0),
        ("a.png", "RGBA", {}, 0),
        ("a.png", "P", {}, 12),
        ("a.webp", "RGB", {"lossless": True}, 0),
        ("a.avif", "RGB", {"quality": 90, "speed": 10}, 1.5),
        ("a.heic", "RGB", {"quality": 90}, 1.5),
        ("a.bmp", "RGB", {}, 0),
        ("a.TiF", "RGB", {"compression": "tiff_lzw"}, 0),
        ("a.tif", "CMYK", {}, 0.1),
        ("a.gif", "RGB", {}, 2),
        ("a.ppm", "RGB", {}, 0),
        ("misnamed.jpg", "RGB", {"format": "PNG"}, 0),
    ],
)
def test_formats_give_the_clean_image(photo, tmp_path, name, mode, options, limit):
    photo.convert(mode).save(tmp_path / name, **options)
    assert difference(tmp_path / name, photo) <= limit


# How a camera stores an upright scene under each orientation, from the EXIF standard's table.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "heic"])
def test_orientations_come_upright_before_the_crop(photo, tmp_path, orientation, extension):
    photo = photo.resize((96, 64))
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"turned.{extension}"
    quality = {} if extension == "tif" else {"quality": 95}
    Image.fromarray(STORED[orientation](np.asarray(photo))).save(path, exif=exif.tobytes(), **quality)
    assert difference(path, photo) < 2.5
    with Image.open(path) as opened:
        assert difference(opened, photo) < 2.5
    crop = Framing(Region(50, 4, 40, 20)).read(path, 224).resized()
    assert np.abs(crop - np.asarray(photo, int)[4:24, 50:90]).mean() < 3


def test_a_large_jpeg_is_decoded_small_and_looks_the_same(photo, tmp_path):
    photo.resize((4000, 3000)).save(path := tmp_path / "large.jpg", quality=90)
    assert read_image(path, 224).pixels.width <= 1000
    assert difference(path, read_image(path).resized()) < 0.7


def test_the_roi_keeps_full_resolution(tmp_path):
    stripes = np.tile(np.uint8([0, 255]), (2000, 1000))
    Image.fromarray(stripes).save(path := tmp_path / "stripes.jpg", quality=95)
    assert np.std(Framing(Region(100, 100, 200, 200)).read(path, 224).resized()) > 120
    with pytest.raises(ImageError, match="outside its 2000×2000"):
        Framing(Region(1900, 0, 200, 200)).read(path, 224)


@pytest.mark.parametrize("numbers", [(0, 0, 0, 5), (-1, 0, 5, 5), (1, 2, 3), (0.5, 0, 1, 1), "0,0,5,5"])
def test_a_bad_roi_is_refused(numbers):
    with pytest.raises(InputError, match="roi"):
        Region.of(numbers)


def test_transparency_lies_on_white_whatever_hides_under_it(tmp_path):
    Image.new("RGBA", (8, 8), (255, 0, 0, 0)).save(tmp_path / "rgba.png")
    Image.new("LA", (8, 8), (9, 0)).save(tmp_path / "la.png")
    Image.new("P", (8, 8), 0).save(tmp_path / "palette.gif", transparency=0)
    write_png(tmp_path / "4bit.png", 2, 1, 4, 0, [b"\x33"], png_chunk(b"tRNS", struct.pack(">H", 3)))
    write_png(tmp_path / "key.png", 1, 1, 16, 2, [b"\1\2" * 3], png_chunk(b"tRNS", b"\1\2" * 3))
    write_16_bit_png(tmp_path / "wide.png", np.full((4, 4, 4), (900, 0, 0, 0)))
    write_16_bit_png(tmp_path / "wide-grey.png", np.full((4, 4, 2), (900, 0)))
    for path in tmp_path.iterdir():
        assert load_pixels(path, WHOLE).min() == 255, path


@pytest.mark.parametrize("convert", [np.asarray, lambda rgba: deepen(rgba, 16)])
def test_a_white_object_on_transparency_stays_visible(convert):
    cutout = np.full((224, 224, 4), (255, 255, 255, 0), np.uint8)
    cutout[50:100, 50:100, 3] = 255
    assert np.array_equal(load_pixels(convert(cutout), WHOLE)[..., 0], cutout[..., 3])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_frame_whose_maximum_is_1_is_nearly_black(dtype):
    assert load_pixels(np.eye(224, dtype=dtype), WHOLE).sum() == 3 * 224


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(photo, options):
    photo.save(stream := io.BytesIO(), "JPEG", **options)
    whole = stream.getvalue()
    for missing in 1, 2:
        assert difference(whole[:-missing], whole) == 0
    for missing in 30, 500, 5000:
        with pytest.raises(ImageError, match="truncated"):
            read_image(whole[:-missing], 224)


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(photo, tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    Image.fromarray(np.asarray(photo)[..., ::-1]).save(tmp_path / "tagged.png", icc_profile=red_for_blue)
    photo.save(tmp_path / "broken.png", icc_profile=b"nonsense")
    assert difference(tmp_path / "tagged.png", photo) < 0.5
    assert difference(tmp_path / "broken.png", photo) == 0


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_bit_of_a_16_bit_png_is_read(tmp_path, channels):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, channels))
    assert np.array_equal(samples_of(write_16_bit_png(tmp_path / "a.png", samples)), samples)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflate", [False, True])
def test_every_bit_of_a_16_bit_colour_tiff_is_read(tmp_path, order, deflate):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, 3))
    assert np.array_equal(samples_of(write_tiff(tmp_path / "a.tif", samples, order, deflate)), samples)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("kind", ["u2", "i2", "i4", "f4"])
def test_grey_tiffs_keep_their_values(tmp_path, order, deflate, kind):
    samples = np.random.default_rng(0).uniform(-9000 * (kind != "u2"), 9000, (5, 7, 1)).astype(kind)
    assert np.array_equal(samples_of(write_tiff(tmp_path / "a.tif", samples, order, deflate, kind)), samples)


def test_unusual_tiffs_are_read_right_or_refused(tmp_path):
    samples, path = np.arange(35).reshape(5, 7, 1), tmp_path / "a.tif"
    assert np.array_equal(samples_of(write_tiff(path, samples + 2**31, kind="u4")), samples + 2**31)
    assert np.array_equal(samples_of(write_tiff(path, 65535 - samples, tags={262: 0})), samples)
    assert np.array_equal(samples_of(write_tiff(path, np.rot90(samples), tags={274: 6})), samples)
    (ppm := tmp_path / "a.ppm").write_bytes(b"P6 1 1 65535 " + bytes(6))
    with pytest.raises(ImageError, match="save it as PNG"):
        read_image(ppm, 224)


def test_a_16_bit_tiff_may_keep_its_colours_in_separate_planes():
    imagecodecs = pytest.importorskip("imagecodecs", "2026.3.6", "older releases cannot write a TIFF")
    planes = np.random.default_rng(0).integers(0, 65536, (3, 5, 7), np.uint16)
    tiff = imagecodecs.tiff_encode(planes, planarconfig="separate", photometric="rgb")
    assert np.array_equal(samples_of(tiff), np.moveaxis(planes, 0, 2))


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_files_come_upright(tmp_path, orientation, channels):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, channels))
    stored, exif = STORED[orientation](samples), Image.Exif()
    exif[0x0112] = orientation
    rows, chunk = [row.astype(">u2").tobytes() for row in stored], png_chunk(b"eXIf", exif.tobytes()[6:])
    png = write_png(tmp_path / "a.png", *stored.shape[1::-1], 16, channels - 1, rows, chunk)
    for path in png, write_tiff(tmp_path / "a.tif", stored, tags={274: orientation}):
        assert np.array_equal(samples_of(path), samples)


@pytest.mark.parametrize("extension", ["png", "webp"])
def test_broken_exif_is_ignored(photo, tmp_path, extension):
    photo.save(path := tmp_path / f"a.{extension}", exif=b"Exif\0\0nonsense", lossless=True)
    assert difference(path, photo) == 0


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_high_bit_depth_images_match_their_originals(photo, tmp_path, bits):
    grey = photo.convert("L")
    Image.fromarray(deepen(grey, bits)).save(tmp_path / "grey.tif")
    assert difference(tmp_path / "grey.tif", grey) < 0.5
    assert difference(write_16_bit_png(tmp_path / "rgb.png", deepen(photo, bits)), photo) < 0.5
    assert difference(deepen(photo, bits), photo) < 0.5


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((3, 32, 32), np.uint8), r"shape is \(3, 32, 32\)"),
        (np.zeros(9, np.uint8), "shape"),
        (np.zeros((99, 3), np.uint8), "shape"),
        (np.zeros((0, 5, 3), np.uint8), "5×0 pixels"),
        (np.full((8, 8, 3), 0.5), "dtype is float64"),
        (np.full((8, 8, 3), 300), "dtype is int64"),
        (Image.new("F", (4, 4), float("nan")), "NaN"),
        (None, "NoneType"),
    ],
)
def test_a_wrong_array_is_refused_by_name(source, cause):
    with pytest.raises(ImageError, match=f"image 7: .*{cause}"):
        load_pixels(NamedImage("image 7", source), WHOLE)


@pytest.mark.parametrize("side", [16_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    with pytest.raises(ImageError, match="250,000,000"):
        read_image(write_png(tmp_path / "huge.png", side, side, 8, 0, []), 224)


def test_a_200_megapixel_photo_is_read(tmp_path):
    Image.new("L", (16320, 12240), 99).save(tmp_path / "phone.jpg")
    assert load_pixels(tmp_path / "phone.jpg", WHOLE).mean() == 99


def test_what_is_not_an_image_says_why(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("hello")
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "clip.jpg").write_bytes(b"\0\0\0\x20ftypisom" + bytes(99))
    causes = {
        "clip": "it is a video.*edgefsl watch",
        "empty": "empty",
        "text": "none of the formats",
        "pipe": "not a plain file",
        "gone": "No such",
    }
    for name, cause in causes.items():
        with pytest.raises(ImageError, match=cause):
            read_image(tmp_path / f"{name}.jpg", 224)


@given(extension=st.sampled_from(["jpg", "png", "webp", "tif", "bmp", "gif", "avif"]), kept=st.floats(0, 0.9))
@pytest.mark.filterwarnings("ignore:::PIL")
def test_a_truncated_file_is_an_error(photo, tmp_path, extension, kept):
    photo.resize((64, 48)).save(path := tmp_path / f"cut.{extension}")
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ImageError):
        read_image(path, 224)


@pytest.mark.parametrize("size", [(84, 84), (227, 150), (131, 300), (640, 480)])
def test_the_papers_transform_is_resize_then_centre_crop(photo, size):
    photo = photo.resize(size)
    width, height = (96 * side // min(size) for side in size)
    left, top = round((width - 84) / 2), round((height - 84) / 2)
    expected = photo.resize((width, height), Image.Resampling.BILINEAR).crop((left, top, left + 84, top + 84))
    actual = load_pixels(photo, Preprocessing(84, 96, "bilinear", (), ()))
    assert np.abs(actual - np.asarray(expected, int)).mean() < 0.3


def test_ordinary_files_from_other_programs_are_read(shared_data):
    paths = [path for path in (shared_data / "formats").glob("*/*") if path.stem not in ("LICENSE", "README")]
    assert len(paths) > 50
    for path in paths:
        if path.name in ANIMATIONS:
            with pytest.raises(ImageError, match="several pages or frames"):
                read_image(path)
        else:
            assert load_pixels(path, WHOLE).std() > 1, path


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "avif", "heic"])
def test_a_file_of_several_images_is_refused(photo, tmp_path, suffix):
    first = photo.resize((64, 48))
    first.save(path := tmp_path / f"parts.{suffix}", save_all=True, append_images=[first.rotate(180)])
    for source in (path, path.read_bytes()):
        with pytest.raises(ImageError, match="several pages or frames: save each"):
            read_image(source)


def test_a_stream_of_jpegs_is_refused(queries, tmp_path):
    (path := tmp_path / "clip.mjpg").write_bytes(queries[0].read_bytes() + queries[1].read_bytes())
    with pytest.raises(ImageError, match="it is a video"):
        read_image(path)


def test_the_preview_in_a_tiff_is_no_page(photo, tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(path := tmp_path / "scan.tif", new=True) as file:
        for is_preview, image in enumerate([photo, photo.reduce(8)]):
            image.save(file, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: is_preview})
            file.newFrame()
    assert difference(path, photo) == 0
