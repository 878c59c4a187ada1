import re
import shutil

import pytest
from jinja2 import Template
from PIL import Image
from receivers import LOGIN, wait_until
from stations import Camera, running

from edgefsl import Classifier
from edgefsl.errors import InputError
from edgefsl.station.sinks.delivery import open_deliveries

REGIONS = {"left {{ door }}": (0, 0, 160, 240), "høyre+#": (160, 0, 160, 240)}


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr("edgefsl.station.sinks.delivery.RETRY_SECONDS", 0.05)
    monkeypatch.setattr("edgefsl.station.sinks.home_assistant.LOOK_SECONDS", 0.04)


def configs(broker):
    return {
        topic: sent[-1]
        for topic, sent in broker.received.copy().items()
        if topic.endswith("/config") and sent
    }


def sensors(broker):
    """Each discovered sensor's state by its name, worked out as Home Assistant's manual describes."""

    def value(topic, template):
        return (sent := broker.received[topic]) and Template(template).render(value_json=sent[-1])

    return {
        config["name"]: value(config["state_topic"], config["value_template"])
        if all(value(one["topic"], one["value_template"]) == "online" for one in config["availability"])
        else "unavailable"
        for config in configs(broker).values()
    }


def cell(broker, path, encoder, camera):
    url = f"mqtt://{LOGIN}:{broker.port}/bird feeder"
    return running(path, encoder, sources=[camera], mqtt=url, home_assistant=True)


def test_a_cameras_label_count_and_availability_appear(broker, saved, encoder, examples, tmp_path):
    path = shutil.copy(saved, tmp_path / "parts.fsl")
    camera = Camera().show(examples / "support/metal/metal127.jpg")
    with cell(broker, path, encoder, camera) as client:
        wait_until(lambda: sensors(broker) == {"Camera 0 label": "metal", "Camera 0 count": "1"})
        with client.station.changing() as draft:
            draft.configure(idle="metal", find=False)
        wait_until(lambda: sensors(broker) == {"Camera 0 label": "metal", "Camera 0 count": "0"})
        path.write_bytes(b"torn")
        wait_until(lambda: set(sensors(broker).values()) == {"unavailable"})
    for topic, config in configs(broker).items():
        assert re.fullmatch("homeassistant/sensor/([a-zA-Z0-9_-]+)/config", topic)[1] == config["unique_id"]
        assert broker.retained(topic) == config


def test_each_region_has_sensors_until_it_is_gone(broker, encoder, examples, tmp_path):
    glass, metal = (
        Image.open(next(examples.glob(f"support/{name}/*"))).resize((160, 240)) for name in ("glass", "metal")
    )
    scene = Image.new("RGB", (320, 240))
    scene.paste(glass)
    scene.paste(metal, (160, 0))
    classifier = Classifier(encoder, roi=REGIONS)
    for label, region in zip(("glass", "metal"), REGIONS.values(), strict=True):
        classifier.add_object(label, scene, region)
    classifier.save(path := tmp_path / "parts.fsl")
    left, right = (f"Camera 0 {name} label" for name in REGIONS)
    expected = {left: "glass", right: "metal", "Camera 0 count": "2", "Camera 0 høyre+# count": "1"}
    with cell(broker, path, encoder, Camera().show(scene)):
        wait_until(lambda: expected.items() <= sensors(broker).items())
    wait_until(lambda: set(sensors(broker).values()) == {"unavailable"})

    classifier.configure(roi=dict(list(REGIONS.items())[:1]))
    classifier.save(path)
    with cell(broker, path, encoder, Camera().show(scene)):
        wait_until(lambda: {left: "glass", right: "unavailable"}.items() <= sensors(broker).items())


def test_it_needs_a_broker():
    with pytest.raises(InputError, match="needs --mqtt"), open_deliveries(None, None, None, None, True):
        pass
