"""Methods text on what was done, from what the records say was really run."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from experiments.analysis.design_text import describe_designs
from experiments.monitors.colour_calibration import AGREE_WITHIN
from experiments.monitors.monitor import Monitor
from experiments.reports.wording import counted, listed, sentence
from experiments.session.vocabulary import spelled
from experiments.storage.changes import sittings_with_trials
from experiments.storage.description import device_sentences
from experiments.storage.headers import Row, SittingHeader
from experiments.storage.record import MISSED, Record, Subjects

_REASONS = {
    **dict.fromkeys(MISSED, "no answer in time"),
    "early": "an answer that came too early",
    **dict.fromkeys(("interrupted", "focus"), "an interruption"),
    "dropped": "dropped frames",
    "fixation": "a fixation break",
    "device": "a device's failure",
    "unshowable": "a stimulus that the display could not show",
}
_EASY_TRIALS = {"practice": "practice", "warm_up": "warm-up", "catch": "catch"}
_FUNDAMENTALS = {
    "smith_pokorny": "2° Smith–Pokorny cone fundamentals (Smith & Pokorny, 1975)",
    "stockman_sharpe_2": "2° Stockman–Sharpe cone fundamentals (Stockman & Sharpe, 2000)",
    "stockman_sharpe_10": "10° Stockman–Sharpe cone fundamentals (Stockman & Sharpe, 2000)",
}
_MOST_ORDERS = 3  # of sessions, that are spelled out
_FULL_PARAGRAPH = 450  # characters, after which the next passage begins a new paragraph


def procedure(
    subjects: Subjects, withdrawn: int, labels: Mapping[str, str] | None = None
) -> list[str]:
    """Describe the subjects, the apparatus, the trial and the sessions, saying each thing once.

    Args:
        subjects: Each one's records. At least one record has a trial.
        withdrawn: How many more subjects withdrew.
        labels: The config's `analysis.labels`; by default, those of the latest record.

    Returns:
        Paragraphs. `reports.references.cited_in` lists the works that they cite.
    """
    by_subject = [
        begun for records in subjects.values() if (begun := [r for r in records if r.rows])
    ]
    records = [record for begun in by_subject for record in begun]
    if labels is None:
        latest = max(records, key=lambda record: record.sittings[0].started)
        labels = _entry(latest, "analysis", "labels") or {}
    people = [*_subjects(by_subject, withdrawn, labels), *_trials_left_out(records)]
    return [" ".join(people), " ".join(_apparatus(records)), *_sessions(records, labels)]


def _subjects(
    by_subject: Sequence[Sequence[Record]], withdrawn: int, labels: Mapping[str, str]
) -> Iterator[str]:
    headers = [records[0].header for records in by_subject]
    kinds = Counter("simulated observer" if header.observer else "subject" for header in headers)
    text = f"{listed(spelled(count, kind) for kind, count in kinds.items())} took part"
    # A record does not say whether a subject's group was drawn at random or named by the lab.
    sizes = Counter(header.group for header in headers if header.group)
    if list(sizes.values()) == [len(headers)]:
        text += f", in the {_titles(sizes, labels)} group"
    elif sizes:
        groups = (f"{spelled(sizes[k])} in the {_titles([k], labels)} group" for k in sorted(sizes))
        text += f": {listed(groups)}"
    yield sentence(text if len(headers) < 10 else f"in all, {text}")
    if withdrawn:
        others = "Another subject" if withdrawn == 1 else f"Another {spelled(withdrawn)} subjects"
        yield f"{others} withdrew, and their data were not used."
    done = ((record.header.session_in_config for record in records) for records in by_subject)
    orders = Counter(tuple(dict.fromkeys(sessions)) for sessions in done)
    if len(orders) > _MOST_ORDERS:
        yield f"Subjects did their sessions in {spelled(len(orders))} different sequences."
    elif any(len(order) > 1 for order in orders):
        clauses = []
        for order, count in orders.items():
            sessions = ", ".join(_titles([name], labels) for name in order)
            which = "only session" if len(order) == 1 else "the sessions in the order"
            clauses.append(f"{spelled(count, 'subject')} did {which} {sessions}")
        yield sentence("; ".join(clauses))


def _trials_left_out(records: Sequence[Record]) -> Iterator[str]:
    types = {row.trial_type for record in records for row in record.rows}
    if easy := [words for name, words in _EASY_TRIALS.items() if name in types]:
        yield sentence(f"{listed(easy)} trials did not enter the estimates")
    main = [
        (row, used)
        for record in records
        for row, used in zip(record.rows, record.analysed, strict=True)
        if row.trial_type == "main"
    ]
    if reasons := Counter(_reason(row) for row, used in main if not used):
        counts = listed(f"{count:,} for {reason}" for reason, count in reasons.most_common())
        total = counted(len(main), "main trial")
        yield f"The analysis left out {reasons.total():,} of {total}: {counts}."
    elif main:
        yield f"Every main trial was valid ({len(main):,} in all)."


def _reason(row: Row) -> str:
    if row.valid:
        return "being in an unfinished block"
    # Records of format 1 give no reason.
    return _REASONS.get(row.text("invalid_reason"), "being unanswered or spoilt")


def _apparatus(records: Sequence[Record]) -> Iterator[str]:
    sittings = [sitting for record in records for _, sitting in sittings_with_trials(record)]
    versions = listed(sorted({sitting.software["psilab"] for sitting in sittings}))
    psychopy = {
        sitting.software.get("psychopy") or sitting.software.get("psychopy-lib")
        for sitting in sittings
        if sitting.display and sitting.paced_by != "simulation"
    }
    text = f"The experiment was run with psilab {versions}"
    if used := sorted(version for version in psychopy if version):
        text += f" and PsychoPy {listed(used)} (Peirce et al., 2019)"
    yield f"{text}."
    counts = Counter(
        text
        for record in records
        for _, sitting in sittings_with_trials(record)
        for text in (*_display(sitting), *_background(record, sitting))
    )
    for text, count in counts.items():
        share = f"in {count} of the {len(sittings)} sittings, " if count < len(sittings) else ""
        yield sentence(share + text)


def _display(sitting: SittingHeader) -> Iterator[str]:
    """Clauses, each of which may hold for only some sittings."""
    if sitting.paced_by == "simulation":
        yield "nothing was displayed, so the stimuli are described as they would have been shown"
        if sitting.display and sitting.display.colours:
            monitor = Monitor.model_validate(sitting.display.monitor.model_dump())
            yield from _colour_spaces(monitor, sitting.display.colours)
        return
    if (display := sitting.display) is None:
        yield "the display was not under psilab's control"
        return
    monitor = Monitor.model_validate(display.monitor.model_dump())
    width, height = display.resolution_px
    yield (
        f"the display ({width} × {height} pixels, {monitor.width_cm:g} cm wide, "
        f"{display.refresh_hz:.0f} Hz) was viewed from {monitor.distance_cm:g} cm"
    )
    if sitting.paced_by == "clock":
        yield "frames were timed by a clock, and not by the display's vertical sync"
    if monitor.readings:
        curve = monitor.curve()
        date = f", calibrated on {monitor.calibrated}" if monitor.calibrated else ""
        yield (
            f"the display's luminance ({curve.black:.3g} to {curve.white:.4g} cd/m²{date}) was "
            "linearised and dithered in software"
        )
    else:
        yield "the display was not calibrated, so luminances and contrasts are nominal"
    if display.colours:
        yield from _colour(monitor, display.colours)
    if display.queued_frames:
        queued = spelled(display.queued_frames, "frame")
        yield f"times were corrected for a queue of {queued} in the graphics driver"
    if monitor.light_delay_s is not None:
        delay = f"{1000 * monitor.light_delay_s:.1f} ms"
        yield f"light followed each buffer swap by {delay}, which was not subtracted from times"


def _background(record: Record, sitting: SittingHeader) -> Iterator[str]:
    """Give the background's chromaticity, if it is known and the config does not state it."""
    display = sitting.display
    if display is None or not {*(display.colours or ())} & {"xy", "cone_contrast", "dkl"}:
        return
    # A study with no display must do without `stimuli`.
    from stimuli.colour import Colour, ColourCurve, Palette

    monitor = Monitor.model_validate(display.monitor.model_dump())
    known = monitor.colorimetry()
    written = _entry(record, "background_colour")
    colour = Colour.model_validate(written) if written else None
    if not (monitor.readings and known.xyz) or (colour and colour.xy):
        return
    curve = ColourCurve.of(monitor.curve(), known, in_colour=True)
    luminance = _entry(record, "background_cd_m2") or "white"
    palette = Palette(curve, curve.resolve(luminance))
    xyz = known.to_xyz().light(palette.shares(palette.light(luminance, colour)))
    x, y, _ = xyz / xyz.sum()
    yield f"by the calibration, the background's CIE 1931 chromaticity was x = {x:.3f}, y = {y:.3f}"


def _colour(monitor: Monitor, kinds: Collection[str]) -> Iterator[str]:
    """Say how the kinds of colour that a sitting showed were calibrated."""
    if not monitor.readings:
        yield "colours were nominal too: they were worked out for a made-up sRGB display"
        return
    checks = monitor.colour_errors()
    known = monitor.colorimetry()
    if known.guns_measured:
        yield (
            "each gun was linearised from its own readings, and the three added up to the greys to "
            f"within {checks['guns_add_up']:.1%} of the range"
        )
    elif monitor.guns:
        yield (
            f"the guns did not add up to the greys, by {checks['guns_add_up']:.1%} of the range, "
            "so each was taken to follow the grey curve"
        )
    else:
        yield "the guns were not measured one by one, and each was taken to follow the grey curve"
    yield from _colour_spaces(monitor, kinds)
    if checks.get("spectra_match_guns", 0) > AGREE_WITHIN:
        error = checks["spectra_match_guns"]
        yield f"the spectra and the guns' luminances differed by {error:.1%} of the range"


def _colour_spaces(monitor: Monitor, kinds: Collection[str]) -> Iterator[str]:
    """Say on which functions the colours' numbers rest."""
    has_xyz = bool(monitor.readings and monitor.colorimetry().xyz)
    has_cones = bool(monitor.readings and monitor.colorimetry().lms)
    uses_cones = "cone_contrast" in kinds or "dkl" in kinds
    if ("xy" in kinds and not has_xyz) or (uses_cones and not has_cones):
        yield "colours that the calibration did not cover were nominal, as on an sRGB display"
    if uses_cones and not has_cones:
        yield f"nominal cone excitations rest on the {_FUNDAMENTALS['smith_pokorny']}"
    if "xy" in kinds and has_xyz:
        source = "spectra" if monitor.spectra else "chromaticities"
        yield (
            "chromaticities are those of the CIE 1931 2° observer (CIE, 2018), and were computed "
            f"from the guns' measured {source}"
        )
    if uses_cones and has_cones and monitor.spectra:
        cones = monitor.colorimetry().cones
        yield (
            "cone excitations were computed from the guns' measured spectra, with the "
            f"{_FUNDAMENTALS[cones]}, as tabulated in {monitor.spectra.tables}"
        )
    if "dkl" in kinds:
        yield (
            "directions in DKL space (Derrington et al., 1984) follow PsychoPy's convention, in "
            "which each axis is scaled so that its most modulated gun has a contrast of 1"
        )


def _passages(
    records: Sequence[Record], names: tuple[str, ...], labels: Mapping[str, str]
) -> dict[tuple[str, ...], list[tuple[str, str]]]:
    """Each passage once, with the words for whom it holds, under the sessions that have it."""
    # A session that ended in its practice shows nothing of the design.
    tested = [record for record in records if any(r.trial_type == "main" for r in record.rows)]
    having: dict[str, list[Record]] = {}
    places: dict[str, int] = {}  # so that one group's passage stands beside another group's
    for record, design in zip(tested, describe_designs(tested, labels), strict=True):
        for place, passage in enumerate(dict.fromkeys([*design, *_priors(record)])):
            having.setdefault(passage, []).append(record)
            places.setdefault(passage, place)
    of_design = sorted(having, key=places.__getitem__)
    for record in records:
        for passage in device_sentences(record):
            having.setdefault(passage, []).append(record)
    by_sessions: dict[tuple[str, ...], list[tuple[str, str]]] = {names: []}
    for passage in dict.fromkeys([*of_design, *having]):
        its_records = having[passage]
        its_names = {record.header.session_in_config for record in its_records}
        sessions = tuple(name for name in names if name in its_names)
        among = _of_sessions(tested if passage in places else records, sessions)
        whose = _whose(its_records, among, labels)
        by_sessions.setdefault(sessions, []).append((whose, passage))
    return by_sessions


def _sessions(records: Sequence[Record], labels: Mapping[str, str]) -> Iterator[str]:
    """What every session had in common, and then what was particular to some."""
    names = tuple(dict.fromkeys(record.header.session_in_config for record in records))
    by_sessions = _passages(records, names, labels)
    shared = [sessions for sessions in by_sessions if len(sessions) > 1]
    counts_only = []  # of sessions that have nothing else of their own
    for sessions in [*shared, *((name,) for name in names)]:
        opening = ""
        if len(sessions) == 1:
            title = f"session {_titles(sessions, labels)}" if len(names) > 1 else "the session"
            opening = " ".join(_trials_done(_of_sessions(records, sessions), title, labels))
        elif sessions != names:
            opening = f"Sessions {_titles(sessions, labels)} had the following in common."
        passages = by_sessions.get(sessions, [])
        if len(names) == 1:
            yield from _paragraphs([*passages, ("", opening)], may_break=True)
        elif passages:
            yield from _paragraphs([("", opening), *passages], may_break=sessions == names)
        elif opening:
            counts_only.append(opening)
    if counts_only:
        yield " ".join(counts_only)


def _paragraphs(passages: Iterable[tuple[str, str]], may_break: bool) -> list[str]:
    """Join passages, each with the words for whom it holds if that is not everyone."""
    paragraphs = [""]
    exceptions = []  # passages of several sentences, whose scope a mere prefix would not show
    for whose, text in passages:
        if whose and ". " in text:
            exceptions.append(sentence(f"{whose}, the following applied") + f" {text}")
            continue
        if whose:
            text = sentence(f"{whose}, {text[0].lower()}{text[1:]}".removesuffix("."))
        if may_break and len(paragraphs[-1]) > _FULL_PARAGRAPH:
            paragraphs.append("")
        paragraphs[-1] = f"{paragraphs[-1]} {text}".strip()
    return [paragraph for paragraph in (*paragraphs, *exceptions) if paragraph]


def _whose(having: Sequence[Record], every: Sequence[Record], labels: Mapping[str, str]) -> str:
    """Say which of these records a passage holds for; nothing if it holds for all."""
    if len(having) == len(every):
        return ""
    groups = {record.header.group or "" for record in having}
    if len(having) == sum((record.header.group or "") in groups for record in every):
        noun = "groups" if len(groups) > 1 else "group"
        return f"in the {_titles(sorted(groups), labels)} {noun}"
    if all((record.header.day or 1) > 1 for record in having) and len(having) == sum(
        (record.header.day or 1) > 1 for record in every
    ):
        return "from the second day on"
    subjects = list(dict.fromkeys(record.header.subject for record in having))
    if len(having) == sum(record.header.subject in subjects for record in every):
        return f"for {'subjects' if len(subjects) > 1 else 'subject'} {listed(subjects)}"
    each = (f"session {r.header.session} of subject {r.header.subject}" for r in having)
    return f"in {listed(each)}"


def _priors(record: Record) -> Iterator[str]:
    header = record.header
    if header.carried:
        widen = _entry(record, "sessions", header.session_in_config, "widen")
        yield (
            "Adaptive tracks started from the previous day's posterior, with its SDs multiplied "
            f"by {widen:g}."
        )
    elif header.population_prior:
        pooled = spelled(len(header.population_prior.subjects), "subject")
        yield f"The study's models started from a population prior, estimated from {pooled}."


def _trials_done(records: Sequence[Record], title: str, labels: Mapping[str, str]) -> Iterator[str]:
    """Say who finished one session, and how many trials it really had."""
    days = Counter(record.header.subject for record in records)
    finished = sum(record.finished for record in records)
    everyone = spelled(len(days), "subject")
    each = " each" if len(records) > 1 else ""
    trials = f"{_span([record.tally()['used'] for record in records])} valid main trials"
    if any(record.header.day for record in records):
        times = f"{_span(days.values())} times"
        if len(set(days.values())) == 1:
            times = spelled(max(days.values()), "time")
        yield sentence(f"{everyone} did {title} {times}, with {trials}{each and ' each time'}")
        if finished < len(records):
            yield f"Of these {len(records)} runs, {len(records) - finished} remained unfinished."
        if gaps := list(_gaps_h(records)):
            yield f"The shortest interval between two runs was {min(gaps):.1f} h."
    elif finished == len(records):
        yield sentence(f"{everyone} completed {title}, with {trials}{each}")
    elif not finished:
        yield sentence(f"{everyone} began {title} but did not complete it, with {trials}{each}")
    else:
        completed = spelled(finished)
        yield sentence(
            f"{everyone} began {title} and {completed} completed it, with {trials}{each}"
        )
    yield from _track_lengths(records, labels)


def _track_lengths(records: Sequence[Record], labels: Mapping[str, str]) -> Iterator[str]:
    """The trials on each kind of track, if any ended short of the number that was set."""
    lengths: dict[str, list[int]] = {}
    ended_short = False
    for record in records:
        rows = [row for row in record.analysed_only().rows if row.text("track")]
        counts = Counter((row.text("track"), row.text("condition")) for row in rows)
        for (track, _), count in counts.items():
            lengths.setdefault(track, []).append(count)
            ended_short |= count != _entry(record, "tracks", track, "stop", "trials")
    if ended_short and sum(map(len, lengths.values())) > len(records):
        spans = (f"{_span(counts)} for {_titles([k], labels)}" for k, counts in lengths.items())
        yield f"The number of trials on a track that was begun was {listed(spans)}."


def _gaps_h(records: Sequence[Record]) -> Iterator[float]:
    """The hours between each person's successive days. Simulated days have no real gaps."""
    for before, after in itertools.pairwise(records):
        if before.header.subject == after.header.subject and not after.header.observer:
            yield max((after.sittings[0].started - before.ended).total_seconds() / 3600, 0)


def _of_sessions(records: Sequence[Record], names: Collection[str]) -> list[Record]:
    return [record for record in records if record.header.session_in_config in names]


def _span(counts: Collection[int]) -> str:
    if min(counts) == max(counts):
        return f"{min(counts):,}"
    return f"{min(counts):,} to {max(counts):,}"


def _titles(names: Iterable[str], labels: Mapping[str, str]) -> str:
    return listed(f"“{labels.get(name, name)}”" for name in names)


def _entry(record: Record, *keys: str) -> Any:
    """A value in the config that a record was made with; None if it has no such key."""
    value: Any = record.header.config
    for key in keys:
        value = (value or {}).get(key)
    return value
