"""GStreamer pipelines that leave decoding and scaling to a Jetson's hardware."""

from edgefsl.video.frames import Size

CSI_SIZE = (1920, 1080)


def csi_pipeline(sensor: int, size: Size | None, side: int | None) -> str:
    """The pipeline of a Jetson's CSI camera."""
    width, height = size = size or CSI_SIZE
    camera = f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height}"
    return f"{camera} ! {_scaling(size, side, live=True)}"


def decoder_pipeline(uri: str, size: Size, side: int | None, *, live: bool) -> str:
    """The pipeline that decodes a file or stream on a Jetson's hardware."""
    quoted = uri.replace("\\", "\\\\").replace('"', '\\"')
    # With these caps, only the hardware decoder's output can be linked.
    return f'uridecodebin uri="{quoted}" ! video/x-raw(memory:NVMM) ! {_scaling(size, side, live=live)}'


def _scaling(size: Size, side: int | None, *, live: bool) -> str:
    """The end of a pipeline, in which nvvidconv halves frames if that leaves twice `side` each way.

    Halving averages every pixel. A larger step would skip some, and frames would no longer match examples.
    """
    halves = side and min(size) >= 4 * side and not any(length % 4 for length in size)
    scaled = f",width={size[0] // 2},height={size[1] // 2}" if halves else ""
    return (
        f"nvvidconv interpolation-method=1 ! video/x-raw,format=BGRx{scaled} ! videoconvert ! "
        f"video/x-raw,format=BGR ! appsink drop={str(live).lower()} max-buffers=1 sync=false"
    )
