"""An inspection cell for tests: recipes of plates, and mbpoll in the place of a PLC."""

import re
import subprocess

from parts import plate
from receivers import program, wait_until
from stations import FRAME_SIZE

from edgefsl import Classifier


def framed(image):
    """A drawn part as the test camera films it."""
    return image.resize(FRAME_SIZE)


def write_recipes(folder, encoder, waste):
    """1-plates inspects plates, 2-waste is the classifier in the file `waste`, and 3-torn is damaged."""
    plates = Classifier(encoder, normal="good", resolution=128, false_rejects=0.005)
    plates.add("good", [framed(plate(seed)) for seed in range(10)])
    plates.prepare()
    plates.save(folder / "1-plates.fsl")
    (folder / "2-waste.fsl").write_bytes(waste.read_bytes())
    (folder / "3-torn.fsl").write_bytes(waste.read_bytes()[:1000])
    return folder


def choose(client, recipe):
    client.put("/recipes/current", json={"name": recipe}).raise_for_status()
    wait_until(lambda: client.station.readiness.ready)


class Plc:
    """Debian's mbpoll, which counts registers from 0 here."""

    def __init__(self, port, host="127.0.0.1"):
        self._command = [program("mbpoll"), "-0", "-1", "-o", "10", "-p", str(port), host]

    def run(self, *arguments):
        """Options come first, and then any values to write."""
        return subprocess.run([*self._command, *map(str, arguments)], capture_output=True, text=True)

    def write(self, address, *values):
        done = self.run("-r", int(address), *values)
        assert done.returncode == 0, done.stderr

    def read(self, *options):
        """Every register, in one request."""
        done = self.run("-r", 0, "-c", 17, *options)
        assert done.returncode == 0, done.stderr
        return [int(value) for value in re.findall(r"^\[\d+\]:\s+(\d+)", done.stdout, re.MULTILINE)]
