"""What `--source` names, and which library reads it."""

import os
import re
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from edgefsl._util.files import Version
from edgefsl._util.kinds import Kind, kind_of, wrong_kind
from edgefsl._util.urls import public_address, scheme_of
from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.images.resize import Size
from edgefsl.jetson.board import find_board
from edgefsl.video import cameras, folders
from edgefsl.video.frames import Clip, Frame, Still


@dataclass(frozen=True)
class VideoSource:
    """Where frames come from. `str(source)` holds no secret.

    Args:
        text: A camera's number or device, `csi` or `csi:N`, a video file, a folder, a URL, or a GStreamer
            pipeline.
        resolution: The width and height to ask of a camera.
        interval: The least time between the frames that are used, in seconds. A clip's own time counts.
        follow: Whether to wait for files to arrive in a folder. By default, unless it holds clips.
        repeat: Whether to play a clip as if it were a camera: at its own pace, and again when it ends.
        new_only: Whether to leave out the files that a folder holds at the start.
        recursive: Whether to take the files of its subfolders too.
    """

    text: str = field(repr=False)
    resolution: Size | None = None
    interval: float = 0.0
    follow: bool | None = None
    repeat: bool = False
    new_only: bool = False
    recursive: bool = False
    _old_files: dict[Path, Version] | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.resolution and self.kind not in ("camera", "csi"):
            raise InputError(f"only a USB or CSI camera takes a frame size, and {self} is neither")
        if (self.follow or self.new_only or self.recursive) and self.kind != "folder":
            raise InputError(
                f"only a folder takes --follow, --new-only or --recursive, and {self} is not one"
            )
        if self.new_only and self.follow is False:
            raise InputError("--new-only waits for files, and --no-follow does not: give one of them")
        if self.new_only:  # listed now, since a file that arrives while the model loads is new
            object.__setattr__(self, "_old_files", folders.versions_in(Path(self.text), self.recursive))

    @cached_property
    def kind(self) -> Literal["camera", "csi", "folder", "file", "url", "pipeline"]:
        is_device = self.text.startswith("/dev/") and Path(self.text).is_char_device()
        if is_device or re.fullmatch(r"\d{1,3}|/dev/(video\d+|v4l/.+)", self.text):
            return "camera"
        if re.fullmatch(r"csi(:\d+)?", self.text):
            return "csi"
        if scheme_of(self.text):
            return "url"
        if os.path.exists(self.text):  # noqa: PTH110 - Path raises on a pipeline too long for a name
            return "folder" if Path(self.text).is_dir() else "file"
        return "pipeline" if "!" in self.text and "appsink" in self.text else "file"

    def __str__(self) -> str:
        if self.kind == "url":
            return public_address(self.text)
        if self.kind == "pipeline":
            return "the GStreamer pipeline"
        if self.kind == "camera" and self.text.isdigit():
            return f"camera {self.text}"
        # What names no file may be a mistyped URL or pipeline.
        is_path = os.path.exists(self.text) or not re.search("[:@=!?&]", self.text)  # noqa: PTH110
        return self.text if is_path or self.kind == "csi" else "the source"

    def clips(self, stopped: threading.Event, side: int | None = None) -> Iterator[Clip]:
        """Open the source: one clip, or one for each file of a folder.

        Args:
            stopped: Ends the wait for files to arrive.
            side: The size that frames will be downscaled to, if a Jetson's hardware may start on that.
        """
        name = str(self)
        if self.kind == "camera":
            device = int(self.text) if self.text.isdigit() else self.text
            yield cameras.open_camera(device, name, self.resolution)
        elif self.kind == "csi":
            yield cameras.open_csi(int(self.text.partition(":")[2] or 0), name, self.resolution, side)
        elif self.kind == "pipeline":
            yield cameras.open_pipeline(self.text, name, live=not self.text.lstrip().startswith("filesrc "))
        elif self.kind == "url":
            yield _open_video(f"{scheme_of(self.text)}://{self.text.partition('://')[2]}", name, side)
        elif self.kind == "file":
            yield _open_file(Path(self.text), name, side)
        else:
            files = folders.files_in(Path(self.text), stopped, self.follow, self.recursive, self._old_files)
            for number, file in enumerate(files):
                yield Clip(_frames_of_file(file, number, side))


def _open_file(path: Path, name: str, side: int | None) -> Clip:
    kind = kind_of(path) if os.path.exists(path) else Kind.OTHER  # noqa: PTH110
    if kind in (Kind.BUNDLE, Kind.CLASSIFIER, Kind.CHECKPOINT, Kind.ONNX, Kind.ZIP, Kind.EMPTY):
        raise InputError(wrong_kind(path, "a video"))
    if kind is Kind.IMAGE and path.suffix.lower() not in (".gif", ".apng"):
        return Clip(_frames_of_file(folders.ArrivingFile(path), 0, side))
    return _open_video(path, name, side)


def _frames_of_file(
    file: folders.ArrivingFile, number: int, side: int | None
) -> Generator[Frame, None, None]:
    """The frames of the `number`-th file of a folder."""
    path = file.path
    if not folders.is_clip(path):
        yield Still(number=number, file=path, data=file.data, taken_after=file.taken_after)
        return
    with closing(_open_video(path, str(path), side).frames) as frames:
        for frame in frames:
            frame.file = path
            yield frame


def _open_video(location: Path | str, name: str, side: int | None) -> Clip:
    try:
        from edgefsl.video.decoding import Video
    except ImportError as error:
        raise EdgeFSLError(
            f"PyAV does not load ({error}): install the camera extra, or on a Jetson the jetson extra"
        ) from error

    # Without the prefix, FFmpeg would take what precedes a colon in a file's name for a protocol.
    address = f"file:{location}" if isinstance(location, Path) else location
    if side and find_board():
        # Whatever the hardware cannot do, such as turn a frame upright, is left to PyAV.
        with closing(Video(address, name)) as probe, suppress(EdgeFSLError):
            if size := probe.plain_size():
                probe.close()  # a camera may allow only one connection
                uri = location.resolve().as_uri() if isinstance(location, Path) else location
                return cameras.open_hardware_decoder(uri, name, size, side, live=probe.live)
    video = Video(address, name)
    return Clip(video.frames(), video.live, video.on_demand, video.intra_only)
