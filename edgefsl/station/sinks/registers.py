"""The registers that a PLC reads and writes. docs/reference/cell.md has the map."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from enum import IntEnum
from functools import partial

from edgefsl.errors import InputError
from edgefsl.station.recipes import Recipe
from edgefsl.station.results import GapNotice, Message, Readiness, Result
from edgefsl.station.station import Station

WORD = 2**16
HEARTBEATS_A_SECOND = 10


class Register(IntEnum):
    TRIGGER = 0
    CAMERA = 1
    RECIPE = 2
    READY = 3  # from here on, read only
    HEARTBEAT = 4
    CURRENT_RECIPE = 5
    ECHO = 6
    VERDICT = 7
    CLASS = 8
    COUNT = 9
    RESULTS = 10
    PARTS = 11
    PART_VERDICT = 12
    PART_CLASS = 13
    PART_COUNT = 14
    PART_CAMERA = 15
    PARTS_REJECTED = 16


WAITING = 0
VERDICT_CODES = {"pass": 1, "fail": 2, "fault": 3, None: 4}
FAULT = VERDICT_CODES["fault"]


class Registers:
    """A station as 16-bit registers. It works from any thread, and each read is of one moment."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._lock = threading.Lock()
        self._values = [0] * len(Register)
        self._turn = 0  # counts writes to TRIGGER, so that an answer which comes late is ignored
        self._switch: Future[Recipe] | None = None

    def read(self) -> list[int]:
        is_ready, recipes = self._station.readiness.ready, self._station.recipes
        recipe = recipes.current if recipes else None
        number = (recipe.number or 0) if recipe else 0
        with self._lock:
            if not is_ready:  # the notice of it may still be on its way
                self._withdraw_verdicts()
            values = self._values.copy()
        values[Register.READY] = int(is_ready)
        values[Register.HEARTBEAT] = int(time.monotonic() * HEARTBEATS_A_SECOND) % WORD
        values[Register.CURRENT_RECIPE] = number if number < WORD else 0
        return values

    def write(self, written: Mapping[int, int]) -> None:
        """Take a request's values. The trigger comes last, so it has the camera and recipe written with it.

        Raises InputError for a recipe if the station has none.
        """
        if number := written.get(Register.RECIPE):
            self._choose(number)
        with self._lock:
            for address, value in written.items():
                self._values[address] = value
        if Register.TRIGGER in written:
            self._trigger(written[Register.TRIGGER])

    def send(self, message: Message) -> None:
        """Show a camera's parts. HTTP's triggers and uploads are not the PLC's, and change nothing."""
        values = self._values
        with self._lock:
            if isinstance(message, Result) and message.type == "part" and message.camera is not None:
                verdict, *_ = values[Register.PART_VERDICT : Register.PART_CAMERA] = _answer(message)
                values[Register.PART_CAMERA] = message.camera
                self._count(Register.PARTS)
                if verdict in (VERDICT_CODES["fail"], FAULT):
                    self._count(Register.PARTS_REJECTED)
            elif isinstance(message, GapNotice):  # a part may have gone by unseen
                values[Register.PART_VERDICT : Register.PARTS_REJECTED] = FAULT, 0, 0, message.camera
                self._count(Register.PARTS)
                self._count(Register.PARTS_REJECTED)
            elif isinstance(message, Readiness) and not message.ready:
                self._withdraw_verdicts()

    def _withdraw_verdicts(self) -> None:
        """A station that is not ready shows no pass, and none comes back when it is ready again."""
        for verdict in Register.VERDICT, Register.PART_VERDICT:
            if self._values[verdict] != WAITING:
                self._values[verdict : verdict + 3] = FAULT, 0, 0

    def _choose(self, number: int) -> None:
        """Many PLCs write the recipe in every cycle, so a write that could change nothing is ignored."""
        if not (recipes := self._station.recipes):
            raise InputError("the station has no recipes")
        if current := recipes.current:
            is_needless = current.number == number
        else:
            is_unknown = all(recipe.number != number for recipe in recipes.list())
            is_pending = self._switch is not None and not self._switch.done()
            is_needless = self._values[Register.RECIPE] == number and (is_pending or is_unknown)
        if not is_needless:
            self._switch = recipes.switch(number)  # if it fails, READY stays 0

    def _trigger(self, number: int) -> None:
        with self._lock:
            self._turn += 1
            turn, camera = self._turn, self._values[Register.CAMERA]
            self._values[Register.ECHO : Register.RESULTS] = 0, WAITING, 0, 0
        if number:
            try:
                answer = self._station.trigger(camera=camera, number=number)
            except InputError:  # there is no such camera
                self._show(turn, number, (FAULT, 0, 0))
            else:
                answer.add_done_callback(partial(self._answered, turn, number))

    def _answered(self, turn: int, number: int, answer: Future[Result]) -> None:
        self._show(turn, number, _answer(answer.result()))

    def _show(self, turn: int, number: int, answer: tuple[int, int, int]) -> None:
        with self._lock:
            if turn == self._turn:
                self._values[Register.ECHO : Register.RESULTS] = number, *answer
                self._count(Register.RESULTS)

    def _count(self, counter: Register) -> None:
        self._values[counter] = (self._values[counter] + 1) % WORD


def _answer(result: Result) -> tuple[int, int, int]:
    """A result's verdict, class and count."""
    prediction, classes = result.prediction, result.support.classes
    number = classes.index(prediction.label) + 1 if prediction.label in classes else 0
    return VERDICT_CODES[prediction.verdict], number, prediction.count or 0
