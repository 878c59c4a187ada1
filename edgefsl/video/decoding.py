"""Decoding video files and URLs with PyAV."""

import errno
import shutil
import tempfile
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, cast

import av

from edgefsl.errors import InputError
from edgefsl.images.resize import Size
from edgefsl.video.conversion import Converter, DecodedFrame, deinterlaced
from edgefsl.video.frames import Frame

if TYPE_CHECKING:
    from edgefsl.video.downloads import Download

TIMEOUT_SECONDS = 10
NETWORK_OPTIONS = {"rtsp_flags": "prefer_tcp"}  # UDP loses packets, and a smeared frame looks like a defect
PROBE_SECONDS, PROBE_FRAMES = 1.0, 1500  # more than a camera's rate and its server's backlog add up to
STATE_THEIR_LENGTH = ("mov", "matroska", "avi")  # of other containers, FFmpeg only estimates it
TEXT_FORMATS = ("tty", "bin", "adf", "idf", "xbin")  # FFmpeg would draw these as ANSI art


class Video:
    """An open file or URL. FFmpeg's messages repeat the address, so errors give only `name` and the cause."""

    def __init__(self, address: str, name: str) -> None:
        self.name = name
        self._download: Download | None = None
        if address.startswith(("http:", "https:")):
            self._open_http(address)
        else:
            self._open(address)
            self.live = not (address.startswith("file:") or self._container.duration)
        self.on_demand = self.live and self._is_image
        self.intra_only: bool = self._stream.codec_context.codec.intra_only

    @property
    def _is_image(self) -> bool:
        return self._format == "image2" or self._format.endswith("_pipe")

    def _open_http(self, url: str) -> None:
        """httpx fetches a camera's images. Video is left to FFmpeg, which seeks and reads playlists."""
        from edgefsl.video.downloads import Download

        fetch = partial(Download, url, self.name, TIMEOUT_SECONDS)
        first = fetch()
        if first.is_images or first.needs_sha:
            self._open_download(first)
        else:
            first.close()
            self._open(url)
        if self._format == "mpjpeg" or self._is_image:
            self.live = True
        elif self._format in ("hls", "dash"):
            self.live = not self._container.duration
        elif (self._container.size or 0) > 0 or self._stream.frames:
            self.live = False
        else:
            self.live = self._arrives_in_real_time()
            self._open_download(fetch()) if first.needs_sha else self._open(url)
        if self._format == "mov" and not self.live:
            # An MP4's index may follow its frames, and not every server can go back to them.
            with closing(self):
                is_readable = not first.needs_sha and self._first_frame() is not None
            self._open(url if is_readable else _spooled(fetch()))

    def _open_download(self, download: "Download") -> None:
        try:
            self._open(cast(IO[bytes], download))
        except InputError as error:
            download.close()
            raise download.failure or error from None
        self._download = download

    def _open(self, address: str | IO[bytes]) -> None:
        is_url = isinstance(address, str) and not address.startswith("file:")
        self._timeout = TIMEOUT_SECONDS if is_url else None
        try:
            self._container = av.open(
                address,
                "r",
                options=NETWORK_OPTIONS if is_url else {},
                timeout=self._timeout,
                metadata_errors="ignore",
            )
        except av.FFmpegError as error:
            raise InputError(f"cannot open {self.name}: {_cause(error)}") from None
        self._damaged = 0
        self._reached = 0.0  # the end of the latest packet of any stream, in seconds
        self._format = self._container.format.name.split(",")[0]
        self._stream: Any = self._container.streams.best("video")
        if not (self._stream and self._stream.codec_context) or self._format in TEXT_FORMATS:
            self.close()
            raise InputError(f"cannot open {self.name}: it is not a video")

    def _arrives_in_real_time(self) -> bool:
        """Tell a stream from a clip of unstated length, which arrives far faster. This closes the video."""
        deadline = time.monotonic() + PROBE_SECONDS
        with closing(self), suppress(av.FFmpegError):
            return any(time.monotonic() > deadline for _ in islice(self._video_packets(), PROBE_FRAMES))
        return True

    def plain_size(self) -> Size | None:
        """The size of upright, progressive, 8-bit H.264 or H.265, or else None. This reads a frame."""
        if self._stream.codec_context.name not in ("h264", "hevc") or not (first := self._first_frame()):
            return None
        upright = not Converter(first).turns
        plain = upright and not first.interlaced_frame and first.format.name in ("yuv420p", "yuvj420p")
        return (first.width, first.height) if plain else None

    def frames(self) -> Generator[Frame, None, None]:
        """Every frame that decodes. Damage to a clip raises InputError, after its last good frame."""
        live, count = self.live, 0
        # Each thread of frame threading holds back one frame, which only a clip can afford.
        self._stream.thread_type = "SLICE" if live else "AUTO"
        is_timed = not (live and (self._format == "mpjpeg" or self._is_image))  # FFmpeg makes their times up
        period = 1 / float(self._stream.guessed_rate or 25)
        position, previous = -period, None
        try:
            for decoded in deinterlaced(self._decode()):
                if not count:
                    converter = Converter(decoded)
                # Raw H.264 has no times, and they start again where recordings were joined.
                step = 0 if decoded.time is None or previous is None else decoded.time - previous
                position, previous = position + (step if step > 0 else period), decoded.time
                yield DecodedFrame(
                    number=count + self._damaged,
                    position=position if is_timed else None,
                    native=decoded,
                    converter=converter,
                )
                count += 1
            if not live:
                self._check_whole(count)
        except av.FFmpegError as error:
            raise InputError(f"cannot read {self.name} after {count} frames: {_cause(error)}") from None
        finally:
            self.close()

    def close(self) -> None:
        self._container.close()
        if self._download:
            self._download.close()
            self._download = None

    def _first_frame(self) -> av.VideoFrame | None:
        with suppress(av.FFmpegError):
            return next(self._decode(), None)
        return None

    def _video_packets(self) -> Iterator[av.Packet | None]:
        """The last one is empty, which makes the decoder give up the frames that it holds."""
        asked = time.monotonic()
        try:
            for packet in self._container.demux():
                # On a timeout FFmpeg hands over what it had held back, which would pass for a sign of life.
                if self._timeout and time.monotonic() - asked > self._timeout:
                    raise InputError(f"{self.name} has stopped sending")
                if self._download and self._download.failure:  # what came before it may be half an image
                    raise self._download.failure
                if packet.pts is not None:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    self._reached = max(self._reached, float(end))
                if packet.stream is self._stream:
                    yield packet
                asked = time.monotonic()
        except av.FFmpegError as error:
            # A server that states no length marks the end by hanging up.
            if error.errno != errno.EIO or (self._container.size or 0) > 0:
                raise
            yield None

    def _decode(self) -> Iterator[av.VideoFrame]:
        started = False  # a recording may begin between two key frames, which is no damage
        for packet in self._video_packets():
            started = started or bool(packet and packet.is_keyframe)
            try:
                for frame in self._stream.decode(packet):
                    frame.time_base = self._stream.time_base  # it would be missing after the last packet
                    if self._format == "avi":  # it stores no display times, and FFmpeg's guess is jumbled
                        frame.pts = frame.dts
                    if frame.is_corrupt:
                        self._damaged += 1
                    else:
                        yield frame
            except av.FFmpegError:
                self._damaged += started

    def _check_whole(self, count: int) -> None:
        if not count:
            raise InputError(f"{self.name} has no frames that can be decoded")
        stated = (self._container.duration or 0) / av.time_base
        if self._format in STATE_THEIR_LENGTH and self._reached < min(0.9 * stated, stated - 0.5):
            raise InputError(f"{self.name} is cut short: it ends at {self._reached:.1f} s of {stated:.1f} s")
        if self._damaged:
            raise InputError(f"{self.name} is damaged: {self._damaged} of its frames cannot be decoded")


def _spooled(download: "Download") -> IO[bytes]:
    """A nameless file that holds the whole of a download."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the container that reads it
    with closing(download):
        shutil.copyfileobj(download, file)
    if download.failure:
        raise download.failure
    file.seek(0)
    return file


def _cause(error: av.FFmpegError) -> str:
    if isinstance(error, av.HTTPUnauthorizedError):
        return "the password is wrong, or the camera wants a SHA-256 digest: for RTSP, set it to allow MD5"
    if isinstance(error, av.InvalidDataError | EOFError):
        return "it is damaged or is not a video"
    return "it does not answer" if isinstance(error, av.ExitError) else str(error.strerror)
