"""From the likeliest reading of a log to findings, with the layout lines that settle them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from motorium.core import Array, Mask, listing
from motorium.identify.checks.evidence import Evidence
from motorium.identify.checks.reading import Kind, Reading
from motorium.identify.checks.scale import gravity_free_finding, judge_scale
from motorium.identify.checks.search import Diagnosis
from motorium.logs import Finding, Log, layout_line, layout_of, names_of, order_line, stated_values

# Less than these can be the work of a robot's own flaws, and is left to the fit.
_LEAST_ZERO = 0.35  # rad
_LEAST_GAIN = 1.7
_LEAST_TILT = np.radians(3.0)
_LEAST_DELAY = 0.012  # s
_LEAST_LOAD = 0.02  # of the robot's mass
_ROUNDING = 0.15  # rad from a quarter turn, within which an angle is taken to be one
_GAINS_SD = 0.15  # at least, of gains that rest on the masses in a file


class Advice:
    """What to tell the user of a diagnosis."""

    def __init__(self, log: Log, evidence: Evidence, diagnosis: Diagnosis) -> None:
        self._log, self._evidence, self._diagnosis = log, evidence, diagnosis
        self._layout, self._names = layout_of(log), np.array(names_of(log))
        self._explanation = diagnosis.best.explanation
        self.reading = Reading.of(evidence.robot, diagnosis.best.changes)

    def findings(self) -> list[Finding]:
        """Return the findings. Where the data cannot choose, a stop names the other readings."""
        found = self._own_findings()
        lines = {_lines(found)}
        rivals = []
        for rival in self._diagnosis.rivals:
            other = Advice(self._log, self._evidence, replace(self._diagnosis, best=rival))
            if (line := _lines(other._own_findings())) and line not in lines:
                lines.add(line)
                rivals.append(line)
        decisive = [x for x in found if x.severity == "stop" or x.code == "effort-sign"]
        if rivals and decisive and decisive[-1].severity != "note":
            last = decisive[-1]
            message = (
                f"{last.message.removesuffix(_REVERSED)} The data fit about as well with "
                f"{', or with '.join(rivals[:3])}; only you can know which is so."
            )
            found[found.index(last)] = replace(last, severity="stop", message=message)
        return [replace(x, remedy=None) if x.severity == "repaired" else x for x in found]

    def _own_findings(self) -> list[Finding]:
        scale = judge_scale(self._log, self._evidence, self._explanation, self.reading.factors != 0)
        if self._layout.gravity_compensated:
            # A hand that guides the arm also gives energy, so this is no reason to stop.
            return [replace(x, severity="note") for x in self._signs() if self._explanation.fits]
        if (scale and scale.code == "effort-gravity-free") or not self._explanation.fits:
            return [scale] if scale else []
        if self.reading.weightless and Kind.WEIGHTLESS not in self._diagnosis.marginal:
            return [gravity_free_finding()]
        # The layout's other keys refer to joints, so their order is settled first.
        if order := list(self._order()):
            return order
        found = [*self._dead(), *self._directions(), *self._zeros(), *self._gravity()]
        gains = list(self._gains(scale))
        # Gains that are proposed carry the sign, so that one line settles both.
        signed = any(x.severity == "stop" for x in gains)
        found += [x for x in self._signs() if not signed or x.severity == "repaired"]
        if self.reading.weightless:
            free = gravity_free_finding()
            found.append(self._finding(Kind.WEIGHTLESS, free.code, free.message, free.remedy))
        return [*found, *gains, *self._delay(), *self._load()]

    def _finding(self, kind: Kind, code: str, message: str, remedy: str | None) -> Finding:
        """Return a stop, or a note where the evidence is only moderate."""
        if kind in self._diagnosis.certain:
            return Finding(code, "stop", message, remedy)
        return Finding(code, "note", f"This is likely but not certain. {message}", remedy)

    def _joint_finding(
        self, kind: Kind, code: str, message: str, key: str, wrong: Mask, values: Array
    ) -> Iterator[Finding]:
        """Yield the finding that `key` should have these values, unless the layout insists."""
        stated = getattr(self._layout, key)
        neutral = 0.0 if key == "offsets" else 1.0
        if stated == neutral:
            return
        if isinstance(stated, dict) and set(self._names[wrong]) <= set(stated):
            yield Finding(code, "note", f"{message} The layout's {key} are believed all the same.")
            return
        named = wrong | (values != neutral)
        line = layout_line(key, dict(zip(self._names[named].tolist(), values[named], strict=True)))
        if wrong.all() and not np.ptp(values):
            line = layout_line(key, values[0])
        keep = f"set {key} to {neutral:g}" if stated is None else f"give its {key} by joint name"
        yield self._finding(kind, code, f"{message} If the log is right as it is, {keep}.", line)

    def _order(self) -> Iterator[Finding]:
        moved = self.reading.order != np.arange(len(self._names))
        if moved.any():
            truly = self._names[self.reading.order]
            pairs = zip(self._names[moved], truly[moved], strict=True)
            message = (
                "The columns are in another order than the robot's joints: "
                f"{listing(f'what is read as {old} is {new}' for old, new in pairs)}."
            )
            line = order_line(self._log, truly.tolist())
            yield self._finding(Kind.ORDER, "effort-order", message, line)

    def _dead(self) -> Iterator[Finding]:
        if (dead := self.reading.factors == 0).any():
            message = (
                f"Effort on {listing(self._names[dead])} shows none of the load there: its sensor "
                "has failed, or a brake holds the joint. Take effort from another signal, such as "
                "motor current, or record again."
            )
            yield self._finding(Kind.DEAD, "effort-sensor", message, None)

    def _directions(self) -> Iterator[Finding]:
        if (wrong := self.reading.directions < 0).any():
            message = (
                f"Effort fits the robot far better if {listing(self._names[wrong])} counts the "
                "other way than in the robot's file."
            )
            values = stated_values(self._log, "directions", 1.0) * self.reading.directions
            yield from self._joint_finding(
                Kind.DIRECTION, "effort-direction", message, "directions", wrong, values
            )

    def _zeros(self) -> Iterator[Finding]:
        offsets = np.angle(np.exp(1j * self.reading.offsets))
        quarters = np.pi / 2 * np.round(offsets / (np.pi / 2))
        # A centre of mass that the file misplaces can pass for a zero, but not for a quarter turn.
        # On a last joint, any tool that is off centre can.
        robot = self._evidence.robot
        carriers = [above for name in robot.joint_names for above in robot.joints_above(name)]
        odd = offsets.round(2) * np.isin(robot.joint_names, carriers)
        odd *= Kind.ZERO in self._diagnosis.certain
        offsets = np.where(np.abs(offsets - quarters) < _ROUNDING, quarters, odd)
        if (wrong := np.abs(offsets) >= _LEAST_ZERO).any():
            pairs = zip(self._names[wrong], np.degrees(offsets[wrong]), strict=True)
            message = (
                "Effort fits the robot far better with another zero than in the robot's file: "
                f"{listing(f'{angle:+.0f} degrees on {name}' for name, angle in pairs)}."
            )
            # A layout adds its offsets before it applies its directions.
            offsets *= wrong * self.reading.directions * stated_values(self._log, "directions", 1.0)
            offsets = np.degrees(offsets) if self._layout.angle_unit == "deg" else offsets
            values = stated_values(self._log, "offsets", 0.0) + offsets
            yield from self._joint_finding(
                Kind.ZERO, "effort-zero", message, "offsets", wrong, values
            )

    def _gravity(self) -> Iterator[Finding]:
        gravity, nominal = self.reading.gravity, self._evidence.robot.gravity
        if not gravity.any():
            return
        size = np.linalg.norm(gravity)
        axis = size * np.sign(gravity) * (np.abs(gravity) > size * np.cos(_ROUNDING))
        if axis.any() and not np.allclose(axis, nominal):
            gravity = axis
        if (angle := np.arccos(np.clip(gravity @ nominal / size**2, -1, 1))) > _LEAST_TILT:
            message = (
                f"The base is tilted: gravity points {np.degrees(angle):.0f} degrees off the robot "
                "file's."
            )
            line = layout_line("gravity", gravity.round(2))
            yield self._finding(Kind.TILT, "effort-tilted-base", message, line)

    def _signs(self) -> Iterator[Finding]:
        if not (wrong := self.reading.factors < 0).any():
            return
        names = "the robot" if wrong.all() else listing(self._names[wrong])
        message = f"Effort has the opposite sign: it works against the motion of {names}."
        values = stated_values(self._log, "effort_signs", 1.0) * np.where(wrong, -1.0, 1.0)
        kind = Kind.SIGN if Kind.SIGN in self._diagnosis.certain else Kind.DIRECTION
        # With its weight added back, effort cannot simply be reversed.
        repairable = wrong.all() and not self._layout.gravity_compensated
        repairable &= Kind.SIGN not in self._diagnosis.marginal
        if repairable and self._layout.effort_signs is None:
            line = layout_line("effort_signs", -1)
            yield Finding("effort-sign", "repaired", message + _REVERSED, line)
            return
        message += " Reverse it with effort_signs, or with negative gains."
        yield from self._joint_finding(kind, "effort-sign", message, "effort_signs", wrong, values)

    def _gains(self, scale: Finding | None) -> Iterator[Finding]:
        """Yield the finding on gains, of single joints or, if `scale` is a stop, of all."""
        explanation, factors = self._explanation, self.reading.factors
        sizes = np.abs(np.where(factors == 0, 1.0, factors))
        of_all = scale is not None and scale.severity == "stop"
        # Unless all are wrong, the joints whose effort is nearest the file's torque are right.
        right = sizes[np.argmin(np.abs(np.log(sizes * abs(explanation.scale))))]
        uneven = np.abs(np.log(sizes / right)) > np.log(_LEAST_GAIN)
        if uneven.any():
            of_all = of_all and abs(np.log(right * abs(explanation.scale))) > np.log(_LEAST_GAIN)
        elif not of_all:
            yield from filter(None, [scale])
            return
        ratios = np.where(uneven, sizes / right, 1.0) * (right * explanation.scale if of_all else 1)
        ratios = np.array([float(f"{1 / x:.3g}") for x in np.where(factors < 0, -ratios, ratios)])
        gains = stated_values(self._log, "gains", 1.0) * ratios
        doubt = max(explanation.scale_sd / abs(explanation.scale), _GAINS_SD)
        guessed = "\n" + layout_line("gains_sd", round(min(doubt, 1.0), 2))
        if scale and of_all and not uneven.any() and not np.ptp(gains):
            yield replace(scale, remedy=layout_line("gains", gains[0]) + guessed)
            return
        pairs = zip(self._names[ratios != 1], 1 / ratios[ratios != 1], strict=True)
        message = (
            "Effort is not in N m on every joint: it is the torque that the robot needs times "
            f"{listing(f'{x:.2g} on {name}' for name, x in pairs)}. Take the gains from the "
            "drives' data sheets if you can, as these are estimates."
        )
        for found in self._joint_finding(
            Kind.GAIN, "effort-gains", message, "gains", ratios != 1, gains
        ):
            severity = "stop" if of_all else found.severity
            yield replace(found, severity=severity, remedy=found.remedy and found.remedy + guessed)

    def _delay(self) -> Iterator[Finding]:
        delay = self.reading.delay
        if abs(delay) < _LEAST_DELAY or self._layout.effort_delay is not None:
            return
        verb = "lags" if delay > 0 else "leads"
        message = f"Effort {verb} position, with a delay of {1000 * delay:.0f} ms."
        if Kind.DELAY in self._diagnosis.certain:
            yield Finding("effort-delay", "repaired", f"{message} It was shifted to match.")
        else:
            line = layout_line("effort_delay", round(delay, 3))
            yield self._finding(Kind.DELAY, "effort-delay", message, line)

    def _load(self) -> Iterator[Finding]:
        mass, time = self._explanation.added_mass, self._evidence.sample.time
        enough = abs(mass) > _LEAST_LOAD * self._evidence.robot.parameters[:, 0].sum()
        if enough and self.reading.load_from < 1:
            when = time[np.clip(int(self.reading.load_from * len(time)), 0, len(time) - 1)]
            where = f"row {when:.0f}" if self._log.time is None else f"{when:.1f} s"
            message = f"The load changes by about {mass:+.2g} kg near {where}."
            if Kind.LOAD in self._diagnosis.certain:
                yield Finding("load-change", "note", message)
            else:
                yield self._finding(Kind.LOAD, "likely-load-change", message, None)


_REVERSED = " It was reversed on all joints."


def _lines(findings: list[Finding]) -> str:
    return " and ".join(x.remedy.split("\n")[0] for x in findings if x.remedy)
