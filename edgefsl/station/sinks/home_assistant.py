"""Home Assistant's MQTT discovery: sensors for the label and the count of each camera and region.

See https://www.home-assistant.io/integrations/mqtt/#mqtt-discovery.
"""

import hashlib
import time
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from edgefsl._util.text import printable
from edgefsl.prediction import Prediction
from edgefsl.station.station import Station

DISCOVERY_PREFIX = "homeassistant"
LOOK_SECONDS = 0.9  # a little under the pause of an idle delivery, so that each of its turns looks
MAX_STATE_LENGTH = 255  # Home Assistant's limit


class HomeAssistant:
    """Makes the retained messages of one station, which Home Assistant shows as one device.

    All the values are in one message, so a region that is gone becomes unavailable, even across a restart.
    """

    def __init__(self, station: Station, topic: str) -> None:
        self._station, self._topic = station, topic
        self._device_id, self._version = f"edgefsl_{_short_hash(topic)}", version("edgefsl")
        self._configs: dict[str, Any] = {}
        self._seen: dict[str, Any] = {}  # each view's values at the last look
        self._settled: dict[str, Any] = {}
        self._next_look = 0.0

    def messages(self) -> dict[str, Any]:
        """The JSON that each topic should hold now."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._look()
        return {**self._configs, f"{self._topic}/views": self._settled}

    def _look(self) -> None:
        """A value must be seen twice in a row, so that one odd frame sets off no automation."""
        seen = {}
        for key, name, values in self._views():
            self._configs |= {
                self._config_topic(key, field): self._config(key, name, field) for field in values
            }
            seen[key] = values
        held = {key: self._settled[key] for key in seen if key in self._settled}
        self._settled = held | {key: values for key, values in seen.items() if values == self._seen.get(key)}
        self._seen = seen

    def _views(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """The key, name and values of each camera that has an answer, and of each of its named regions."""
        idle = self._station.fitted.support.idle
        for camera in self._station.cameras:
            view = self._station.view(camera.number)
            if view and (prediction := view.prediction) and not prediction.error:
                key, name = f"camera{camera.number}", f"Camera {camera.number}"
                yield key, name, _values(prediction, idle)
                for region in prediction.objects:
                    if region.name is not None:
                        region_key = f"{key}_{_short_hash(region.name)}"
                        yield region_key, f"{name} {printable(region.name)}", _values(region, idle)

    def _config_topic(self, key: str, field: str) -> str:
        return f"{DISCOVERY_PREFIX}/sensor/{self._device_id}_{key}_{field}/config"

    def _config(self, key: str, name: str, field: str) -> dict[str, Any]:
        views = f"{self._topic}/views"
        return {
            "name": f"{name} {field}",
            "unique_id": f"{self._device_id}_{key}_{field}",
            "state_topic": views,
            "value_template": f"{{{{ value_json.get('{key}', {{}}).get('{field}') }}}}",
            "availability_mode": "all",
            "availability": [
                {"topic": f"{self._topic}/state", "value_template": _online_if("value_json.ready")},
                {"topic": views, "value_template": _online_if(f"'{key}' in value_json")},
            ],
            "device": {"identifiers": [self._device_id], "name": self._topic, "model": "edgefsl"},
            "origin": {"name": "edgefsl", "sw_version": self._version},
            **({"state_class": "measurement"} if field == "count" else {}),
        }


def _values(prediction: Prediction, idle: str | None) -> dict[str, Any]:
    """A view with no regions and no finding holds one object, unless it is empty."""
    is_empty = idle is not None and prediction.label == idle
    label = prediction.label and printable(prediction.label)[:MAX_STATE_LENGTH]
    return {"label": label, "count": int(not is_empty) if prediction.count is None else prediction.count}


def _online_if(condition: str) -> str:
    return f"{{{{ 'online' if {condition} else 'offline' }}}}"


def _short_hash(text: str) -> str:
    """An id for any text, in the characters that a discovery topic allows."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
