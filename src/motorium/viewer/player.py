"""Playing, pausing and scrubbing through time."""

import math
from contextlib import suppress

from motorium.viewer.app import Viewer
from motorium.viewer.panel import render_macro

_SPEEDS = {
    f"{speed:g} \N{MULTIPLICATION SIGN}": speed for speed in (0.1, 0.25, 0.5, 1, 2, 5, 20, 100)
}
_STEP = 0.01  # s


class Player:
    """The controls of a clock that runs from 0 to `duration` [s], and stops there.

    The user reads and types times on a clock that shows `start` [s] at the beginning. They type in
    a field of its own, because the slider's is overwritten all through playback.

    Attributes:
        time: [s].
        playing: whether `advance` moves it.
    """

    def __init__(self, viewer: Viewer, duration: float, start: float = 0.0) -> None:
        gui, self.time, self.playing, self._start = viewer.gui, 0.0, False, start
        with gui.add_folder("Playback") as self.folder:
            self._button = gui.add_button("Play")
            self._readout = gui.add_html("")
            self._slider = gui.add_slider("Time", 0.0, 1.0, _STEP, 0.0, marks=())
            self._typed = gui.add_text("Go to [s]", "")
            self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value=list(_SPEEDS)[3])
        self._duration = 1.0
        self.resize(duration)
        viewer.on(self._button.on_click, lambda _: self.play(not self.playing))
        viewer.on(self._slider.on_update, lambda _: self.seek(self._slider.value))
        viewer.on(self._typed.on_update, lambda _: self._seek_typed())

    def resize(self, duration: float) -> None:
        """Take a new duration [s], and keep the share of it that has been played."""
        share, self._duration = self.time / self._duration, max(duration, _STEP)
        self._slider.max = self._duration
        self._set(share * self._duration)

    def play(self, playing: bool) -> None:
        """Play, from the start if the end was reached, or pause."""
        if playing and self.time >= self._duration:
            self._set(0.0)
        self.playing, self._button.label = playing, "Pause" if playing else "Play"

    def seek(self, time: float) -> None:
        """Pause at a time [s]."""
        self.play(False)
        self._set(time)

    def advance(self, elapsed: float) -> float:
        """Let `elapsed` seconds of the user's time pass, and return the clock's."""
        if self.playing and self._slider.value == self._shown:  # or else a scrub is on its way
            self._set(self.time + elapsed * _SPEEDS[self._speed.value])
            self.play(self.time < self._duration)
        return self.time

    def _seek_typed(self) -> None:
        with suppress(ValueError):
            if math.isfinite(time := float(self._typed.value.replace(",", ".").rstrip("s "))):
                self.seek(time - self._start)

    def _set(self, time: float) -> None:
        self.time = min(max(time, 0.0), self._duration)
        self._shown = self._slider.value = round(self.time, 2)
        self._readout.content = render_macro("clock", self.time, self._start, self._duration)
