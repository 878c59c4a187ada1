import json
from http.server import BaseHTTPRequestHandler
from queue import Queue

import pytest
from PIL import Image
from receivers import serving, wait_until
from stations import FRAME_SIZE, Camera, counts_on_disk, listening

from edgefsl.service.delivery import open_deliveries

BELT = Image.new("RGB", FRAME_SIZE, (40, 60, 50))


def seen(client, number=0):
    """The label of a camera's newest frame, or None."""
    return (client.get(f"/cameras/{number}/view").json().get("prediction") or {}).get("label")


def capture(client, label, number=0):
    wait_until(lambda: client.get(f"/cameras/{number}/view").status_code == 200)
    client.post(f"/cameras/{number}/capture", json={"label": label}).raise_for_status()


def test_two_cameras_are_taught_from_nothing(serve, queries):
    client = serve(empty=True, sources=[Camera("0").show(queries[0]), Camera("1").show(queries[6])])
    capture(client, "box", 0)
    capture(client, "can", 1)
    wait_until(lambda: (seen(client, 0), seen(client, 1)) == ("box", "can"))
    assert counts_on_disk(client) == {"box": 1, "can": 1}
    assert client.get("/cameras/2/view").status_code == client.get("/cameras/-1/view").status_code == 404


def test_a_part_gives_one_event_to_the_stream_the_webhook_and_the_history(serve, queries):
    received = Queue()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with serving(Webhook) as address, open_deliveries(None, f"http://{address}/") as deliveries:
        camera = Camera().show(BELT)
        client = serve(empty=True, sources=[camera], deliveries=deliveries, settings={"idle": "belt"})
        capture(client, "belt")
        client.post("/classes/box/examples", content=queries[0].read_bytes())
        with listening(client) as next_of:
            camera.show(queries[0])
            wait_until(lambda: seen(client) == "box")
            first = client.station.cameras.latest(0).frame.number
            wait_until(lambda: client.station.cameras.latest(0).frame.number > first + 3)
            camera.show(BELT)
            event = next_of("part")
        assert received.get(timeout=60) == event
    [kept] = client.get("/events/recent").json()
    assert (kept["id"], kept["label"], kept["nearest"]["label"]) == (event["id"], "box", "box")


@pytest.mark.parametrize("fault", ["dead", "frozen"])
def test_a_faulty_camera_fails_health_and_gives_an_event(serve, queries, monkeypatch, fault):
    camera = Camera().show(queries[0])
    client = serve(sources=[camera])
    wait_until(lambda: seen(client))
    assert client.get("/health").status_code == 200
    with listening(client) as next_of:
        camera.show(None if fault == "dead" else queries[0], noise=0)
        with monkeypatch.context() as patch:
            patch.setattr(f"edgefsl.video.feeds.{fault.upper()}_SECONDS", 0.2)
            assert next_of("camera")["state"] == fault
            health = client.get("/health")
            assert (health.status_code, health.json()["cameras"][0]["state"]) == (503, fault)
            assert 'edgefsl_camera_up{camera="camera 0"} 0' in client.get("/metrics").text
            assert client.post("/cameras/0/capture", json={"label": "stale"}).status_code == 404
            assert client.post("/predict", content=queries[0].read_bytes()).status_code == 200
            camera.show(queries[0])
        assert next_of("camera")["state"] == "ok"
    wait_until(lambda: client.get("/health").status_code == 200)


def test_frames_that_the_region_does_not_fit_fail_health_and_can_still_be_seen(serve, queries):
    client = serve(sources=[Camera().show(queries[0])])
    client.patch("/settings", json={"roi": {"box": [0, 0, 100, 100]}}).raise_for_status()
    wait_until(lambda: client.get("/health").status_code == 503)
    assert "roi" in client.get("/cameras/0/view").json()["prediction"]["error"]
    client.patch("/settings", json={"roi": None})
    wait_until(lambda: client.get("/health").status_code == 200)
