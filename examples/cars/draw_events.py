"""Draw the boxes and the running count of events on road.mp4: `python draw_events.py OUTPUT.webp`."""

import sys
from collections import Counter
from pathlib import Path

from PIL import ImageDraw, ImageFont

from edgefsl import Classifier
from edgefsl.reporting.overlays import overlay
from edgefsl.station.tracking import Event, Tracker
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource

HERE = Path(__file__).parent

fitted = Classifier.from_folder(HERE / "support", idle="empty").prepare()
tracker, counted, images = Tracker(), Counter[str | None](), []
for frame in Feed(VideoSource(str(HERE / "road.mp4"))).frames():
    scene = fitted.locate(frame.query())
    counted.update(
        one.prediction.label for one in tracker.update(fitted, frame, scene) if isinstance(one, Event)
    )
    if frame.number % 2 == 0:
        images.append(overlay(frame.image(), fitted.predict([scene], alone=True)[0]))
        lines = [f"{counted.total()} counted", *(f"{count} {label}" for label, count in counted.items())]
        ImageDraw.Draw(images[-1]).text((500, 50), "\n".join(lines), "white", ImageFont.load_default(26))
images[0].save(sys.argv[1], save_all=True, append_images=images[1:], duration=100, loop=0, quality=60, kmax=1)
