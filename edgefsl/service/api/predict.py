"""Predicting clients' images, and looking through the cameras."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from edgefsl.errors import ImageError
from edgefsl.images import Framing, NamedImage, Region, read_image
from edgefsl.inference.fitted import Fitted
from edgefsl.prediction import Prediction
from edgefsl.reporting import overlays
from edgefsl.service import schemas
from edgefsl.service.api.common import IMAGE_BODY, Json, OneUpload, TheStation, decoding
from edgefsl.service.outputs import TheOutputs
from edgefsl.station.serving import NotReady
from edgefsl.station.station import Station
from edgefsl.station.views import View
from edgefsl.video.frames import timestamp

router = APIRouter(tags=["predict"])

VIEW_SIDE = 960

Keep = Annotated[bool, Query(description="Also give an event, and keep the image for review.")]
Heatmap = Annotated[bool, Query(description="Draw the heat map on the image, if there is one.")]


@router.post("/predict", response_model=schemas.Record, openapi_extra=IMAGE_BODY)
async def predict(station: TheStation, outputs: TheOutputs, upload: OneUpload, keep: Keep = False) -> Json:
    """Predict one image. No other image has any effect on the answer."""
    prediction = await asyncio.wrap_future(station.predict(upload, keep))
    if keep:
        await asyncio.to_thread(outputs.log.flush)  # or a burst of uploads would outrun the log's disk
    return Json(prediction.to_dict())


@router.post("/preview", response_model=schemas.Preview, openapi_extra=IMAGE_BODY)
async def preview(station: TheStation, upload: OneUpload, heatmap: Heatmap = True) -> Json:
    """Predict one image, and return it in a form that any browser shows."""
    try:
        prediction = await asyncio.wrap_future(station.predict(upload))
    except NotReady:
        prediction = None
    except ImageError as error:  # it can still be shown if only the regions do not fit it
        prediction = Prediction(error.source, None, "error", error=error.reason)
    return Json(await decoding(station, _view, station.fitted, upload, prediction, heatmap))


@router.get("/cameras/{number}/view", response_model=schemas.CameraView)
async def camera_view(station: TheStation, number: int, heatmap: Heatmap = True) -> Json:
    """A camera's newest frame. Cameras count from 0, in the order of `--source`."""
    view = newest_view(station, number)
    shown = await decoding(
        station, lambda: _view(station.fitted, view.frame.image(), view.prediction, heatmap)
    )
    return Json(shown | {"frame": view.id, "captured": timestamp(view.frame.captured), "stale": view.stale})


def newest_view(station: Station, number: int) -> View:
    view, camera = station.view(number), station.cameras[number]
    if view is None or camera.state in ("dead", "frozen"):
        raise HTTPException(404, f"{camera.name} has no new frame: it is {camera.state}")
    return view


def _view(fitted: Fitted, source: NamedImage, prediction: Prediction | None, heatmap: bool) -> dict[str, Any]:
    decoded = read_image(source, VIEW_SIDE // 4)  # a JPEG keeps twice the pixels that are asked for
    framing = Framing(window=fitted.support.window)
    image = overlays.fitted(NamedImage(source.name, decoded), framing, VIEW_SIDE)[0].convert("RGB")
    if heatmap and prediction:
        overlays.paint_heat(image, prediction, Region(0, 0, *decoded.size))
    regions = [one.region for one in prediction.objects] if prediction else []
    # The first objects are taught before any has an answer.
    if fitted.obstacle and fitted.locator.has_objects:
        with suppress(ImageError):
            regions = [crop.region for crop in fitted.locate(source).crops]
    return {
        "image": overlays.data_url(overlays.jpeg_of(image)),
        "size": decoded.size,
        "prediction": prediction and prediction.to_dict(),
        "regions": regions,
    }
