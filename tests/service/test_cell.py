import threading
from datetime import datetime, timezone

import pytest
from cells import choose, framed, write_recipes
from parts import plate, scratched
from receivers import wait_until
from stations import Camera, listening

from edgefsl.station.log.store import Store


@pytest.fixture(scope="module")
def recipes(tmp_path_factory, encoder, saved):
    return write_recipes(tmp_path_factory.mktemp("recipes"), encoder, saved)


@pytest.fixture
def camera():
    return Camera().show(framed(plate(3)))


@pytest.fixture
def cell(serve, recipes, camera):
    choose(client := serve(recipes=recipes, sources=[camera]), "1-plates")
    return client


def test_a_trigger_judges_the_part_that_is_there_now_and_is_logged(cell, camera):
    with listening(cell) as next_of:
        for number, (part, verdict) in enumerate([(plate, "pass"), (scratched, "fail")] * 2):
            camera.show(framed(part(3)))
            asked = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
            record = cell.post("/trigger", params={"serial": f"SN {number}", "camera": 0}).json()
            assert (record["verdict"], record["recipe"], record["captured"] >= asked) == (
                verdict,
                "1-plates",
                True,
            )
            assert next_of("trigger") == record
            [logged] = cell.get("/results", params={"serial": f"SN {number}"}).json()["results"]
            assert record.items() <= logged.items()
    assert cell.get(f"/events/{record['id']}/thumbnail").headers["content-type"] == "image/jpeg"
    metrics = cell.get("/metrics").text
    assert 'edgefsl_verdicts_total{type="trigger",verdict="fail"} 2.0' in metrics
    assert "edgefsl_ready 1.0" in metrics


def test_a_trigger_is_answered_while_the_disk_hangs(cell, monkeypatch):
    released, write = threading.Event(), Store.write
    monkeypatch.setattr(Store, "write", lambda *given: released.wait() and write(*given))
    verdicts = [cell.post("/trigger").json()["verdict"] for _ in range(3)]
    released.set()
    assert (verdicts, cell.get("/results/counts?type=trigger").json()["total"]) == (["pass"] * 3, 3)


@pytest.mark.parametrize(
    ("query", "status"),
    [("camera=1", 404), ("camera=-1", 422), ("serail=1", 422), ("serial=" + "x" * 201, 422)],
)
def test_a_bad_trigger_is_refused(cell, query, status):
    assert cell.post(f"/trigger?{query}").status_code == status
    assert cell.get("/results/counts?type=trigger").json()["total"] == 0


def test_recipes_are_listed_and_chosen_by_name_or_number(cell):
    listed = cell.put("/recipes/current", json={"name": "2"}).json()
    assert (listed["current"], listed) == ("2-waste", cell.get("/recipes").json())
    summary = [(one["name"], one["number"], bool(one["error"])) for one in listed["recipes"]]
    assert summary == [("1-plates", 1, False), ("2-waste", 2, False), ("3-torn", 3, True)]


@pytest.mark.parametrize("name", ["3-torn", "../recipes0/1-plates"])
def test_a_switch_that_fails_leaves_the_station_not_ready(cell, name):
    refusal = cell.put("/recipes/current", json={"name": name})
    health = cell.get("/health")
    assert (refusal.status_code, health.status_code) == (400, 503)
    assert refusal.json()["detail"] in health.json()["reasons"]
    assert cell.post("/trigger").json()["verdict"] == "fault"
    wait_until(
        lambda: (
            cell.get("/results?type=readiness").json()["results"][0]["reasons"] == health.json()["reasons"]
        )
    )


def test_a_dead_camera_fails_the_health_check_and_every_trigger(cell, camera, monkeypatch):
    camera.show(None)
    monkeypatch.setattr("edgefsl.video.feeds.DEAD_SECONDS", 0.5)
    wait_until(lambda: cell.get("/results?type=camera").json()["results"])
    health = cell.get("/health")
    assert (health.status_code, health.json()["cameras"][0]["state"]) == (503, "dead")
    assert 'edgefsl_camera_up{camera="camera 0"} 0.0' in cell.get("/metrics").text
    assert cell.post("/trigger").json()["verdict"] == "fault"


def test_an_untaught_station_is_healthy_but_not_ready(serve):
    client = serve(empty=True)
    health = client.get("/health")
    assert (health.status_code, health.json()["ready"], len(health.json()["reasons"])) == (200, False, 1)
    assert client.get("/recipes").json() == {"recipes": [], "current": None}
    assert "--recipes" in client.put("/recipes/current", json={"name": "1"}).text
