import re
import threading
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from clips import av, difference, pixels_of, set_display_matrix, write_clip
from PIL import Image
from receivers import serving

from edgefsl.errors import InputError
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource


def read(source, frames=None, **options):
    frames = [] if frames is None else frames
    for frame in Feed(VideoSource(str(source), **options)).frames():
        frames.append(frame)
    return frames


def assert_shows(frames, scenes):
    assert [frame.number for frame in frames] == list(range(len(scenes)))
    assert max(difference(frame.content(), scene) for frame, scene in zip(frames, scenes, strict=True)) < 6


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("h264.mp4", "libx264", "yuv420p"),
        ("12:30 50%d.mkv", "libx264", "yuv444p"),
        ("raw.h264", "libx264", "yuv420p"),
        ("late start.ts", "libx264", "yuv420p"),
        ("h264.avi", "libx264", "yuv420p"),
        ("h264.flv", "libx264", "yuv420p"),
        ("ten bits.mov", "libx265", "yuv420p10le"),
        ("av1.mp4", "libsvtav1", "yuv420p"),
        ("vp9.webm", "libvpx-vp9", "yuv420p"),
        ("mpeg2.mpg", "mpeg2video", "yuv420p"),
        ("raw.mjpeg", "mjpeg", "yuvj422p"),
        ("rgb.avi", "png", "rgb24"),
    ],
)
def test_a_healthy_clip_gives_every_frame_with_its_time(scenes, tmp_path, caplog, name, codec, pix_fmt):
    frames = read(write_clip(tmp_path / name, scenes, codec, pix_fmt=pix_fmt))
    assert_shows(frames, scenes)
    assert [frame.position for frame in frames] == pytest.approx(np.arange(12) / 25, abs=1e-3)
    assert all(frame.planes()[0].shape == (120, 160) for frame in frames)
    assert not caplog.records


@pytest.mark.parametrize(
    ("matrix", "upright"),
    [
        ((0, 1, -1, 0), lambda stored: np.rot90(stored, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda stored: np.rot90(stored, 2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), lambda stored: stored.swapaxes(0, 1)),
    ],
)
def test_a_phone_clip_is_turned_upright(scenes, tmp_path, matrix, upright):
    path = set_display_matrix(write_clip(tmp_path / "phone.mp4", scenes[:2]), *matrix)
    assert_shows(read(path), [upright(scene) for scene in scenes[:2]])


def test_interlaced_h264_has_no_combs(scenes, tmp_path):
    moments = [np.roll(scenes[4], 12 * step, axis=1) for step in range(8)]
    even_rows = np.arange(120)[:, None, None] % 2 == 0
    woven = [
        np.where(even_rows, first, second) for first, second in zip(moments[::2], moments[1::2], strict=True)
    ]
    path = write_clip(tmp_path / "1080i.ts", woven, flags="+ildct+ilme", x264opts="tff=1", crf="10")
    frames = read(path)
    assert [frame.position for frame in frames] == pytest.approx([0, 0.04, 0.08, 0.12])

    def combing(pixels):
        return difference(pixels[::2], pixels[1::2])

    for frame, comb in zip(frames, woven, strict=True):
        assert combing(frame.content()) < combing(comb) / 2
        assert min(difference(frame.content(), moment) for moment in moments) < 5


def test_frames_follow_a_change_of_size(scenes, tmp_path):
    smaller = [scene[:60, :100] for scene in scenes[6:]]
    parts = [write_clip(tmp_path / "part.ts", frames).read_bytes() for frames in (scenes[:6], smaller)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    frames = read(joined)
    assert_shows(frames, scenes[:6] + smaller)
    assert frames[-1].position == pytest.approx(11 / 25)


@pytest.mark.parametrize("levels", ["MPEG", "JPEG"])
@pytest.mark.parametrize(
    ("name", "matrix"),
    [("bt709", "ITU709"), ("bt470bg", "ITU601"), ("smpte240m", "SMPTE240M"), ("fcc", "FCC")],
)
def test_colours_follow_the_clips_own_matrix(tmp_path, name, matrix, levels):
    green = np.full((32, 32, 3), (40, 200, 60), np.uint8)
    with av.open(path := tmp_path / "hd.mp4", "w") as container:
        options = {"colorspace": name, "color_range": levels.lower()}
        stream = container.add_stream("libx264", 25, width=32, height=32, options=options)
        frame = av.VideoFrame.from_ndarray(green)
        frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=levels)
        container.mux(stream.encode(frame) + stream.encode())
    [frame] = read(path)
    assert difference(frame.content(), green) < 3
    assert difference(frame.downscaled((8, 8)), green[:8, :8]) < 2


def test_a_thermal_clip_keeps_its_values(tmp_path):
    kelvins = np.random.default_rng(0).integers(29_000, 31_000, (2, 24, 32), np.uint16)
    frames = read(write_clip(tmp_path / "thermal.mkv", kelvins, "ffv1", pix_fmt="gray16le"))
    assert np.array_equal([frame.content() for frame in frames], kelvins)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_pauses_and_a_longer_sound_track_do_not_make_a_clip_cut_short(scenes, tmp_path, caplog, suffix):
    with av.open(path := tmp_path / f"healthy{suffix}", "w") as container:
        video = container.add_stream("mpeg4", 25, width=160, height=120, options={"qmax": "3"})
        audio = container.add_stream("aac", 8000, layout="mono")
        for index, scene in enumerate(scenes):
            frame = av.VideoFrame.from_ndarray(scene)
            frame.pts = index**2
            container.mux(video.encode(frame))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 80_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(video.encode() + audio.encode(silence) + audio.encode())
    frames = read(path)
    assert_shows(frames, scenes)
    assert frames[-1].position == pytest.approx(121 / 25, abs=0.2)
    assert not caplog.records


@pytest.mark.parametrize(
    ("suffix", "muxer"), [(".mkv", None), (".mp4", {"movflags": "faststart"}), (".avi", None)]
)
def test_half_a_clip_is_read_and_called_cut_short(scenes, tmp_path, suffix, muxer):
    path = write_clip(tmp_path / f"clip{suffix}", scenes * 3, "mpeg4", 5, muxer=muxer)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cut short|damaged"):
        read(path, frames := [])
    assert 5 < len(frames) < 30


def test_a_damaged_frame_is_passed_over_and_reported(video, tmp_path):
    content = bytearray(video.read_bytes())
    starts = [match.start() for match in re.finditer(b"\xff\xd8\xff", content)]
    content[starts[5] : starts[6] - 10] = bytes(starts[6] - 10 - starts[5])
    (damaged := tmp_path / "damaged.avi").write_bytes(content)
    with pytest.raises(InputError, match="1 of its frames cannot be decoded"):
        read(damaged, frames := [])
    assert [frame.number for frame in frames] == [*range(5), *range(6, 24)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.mp4", None, "No such file"),
        ("empty.mp4", b"", "is an empty file, not a video"),
        ("notes.txt", b"a line of notes\n" * 500, "not a video"),
        ("noise.mp4", bytes(range(256)) * 40, "not a video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_video_is_named(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def offering(content, status=200, sized=True):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            if sized:
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    return Handler


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".h264"])
def test_a_clip_at_an_http_address_plays_whole_and_once(scenes, tmp_path, suffix, sized):
    content = write_clip(tmp_path / f"clip{suffix}", scenes * 8, crf="12").read_bytes()
    with serving(offering(content, sized=sized)) as host:
        assert_shows(read(f"http://{host}/clip{suffix}"), scenes * 8)


@pytest.mark.parametrize("status", [200, 401, 404])
def test_an_error_shows_only_the_host(status, capfd):
    with serving(offering(b"no video", status)) as host, pytest.raises(InputError) as raised:
        read(f"http://admin:s3cr et@{host}/user=admin&password=s3cr")
    assert str(raised.value).startswith(f"cannot open http://{host}: ")
    assert "s3cr" not in str(raised.value) + "".join(capfd.readouterr())


def test_a_server_that_stalls_is_an_error_and_not_the_end_of_the_clip(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("edgefsl.video.decoding.TIMEOUT_SECONDS", 0.5)
    content, finished = write_clip(tmp_path / "clip.ts", scenes * 40).read_bytes(), threading.Event()

    class Stalling(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(2 * len(content)))
            self.end_headers()
            self.wfile.write(content)
            finished.wait(30)

    with serving(Stalling) as host, pytest.raises(InputError, match=r"stopped sending|does not answer"):
        read(f"http://{host}/clip.ts")
    finished.set()


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"), [("a.mp4", "libx264", "yuv420p"), ("a.mov", "mjpeg", "yuvj422p")]
)
def test_a_frame_that_is_downscaled_early_matches_its_example(
    queries, encoder, tmp_path, name, codec, pix_fmt
):
    path = write_clip(
        tmp_path / name, [pixels_of(query, (1000, 600)) for query in queries[::4]], codec, pix_fmt=pix_fmt
    )
    for frame in read(set_display_matrix(path, 0, 1, -1, 0)):
        small, whole = frame.query().decoded().samples((224, 224)), frame.content()
        assert frame.query().decoded().size == (600, 1000)
        assert difference(small, np.asarray(Image.fromarray(whole).resize((224, 224)))) < 2
        assert np.prod(encoder.embed([small, whole]), axis=0).sum() > 0.98
