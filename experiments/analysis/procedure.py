"""Methods text on what was done, from what the records say was really run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from experiments.monitors.monitor import Monitor
from experiments.reports.wording import counted, listed
from experiments.storage.description import methods_sentences
from experiments.storage.headers import Row, SittingHeader
from experiments.storage.record import MISSED, Record, Subjects

_REASONS = {
    **dict.fromkeys(MISSED, "no answer in time"),
    **dict.fromkeys(("interrupted", "focus"), "an interruption"),
    "dropped": "dropped frames",
    "fixation": "a fixation break",
    "device": "a device's failure",
    "unshowable": "a stimulus that the display could not show",
}


def procedure(subjects: Subjects, withdrawn: int) -> list[str]:
    """Give paragraphs on the subjects, the apparatus and the sessions, saying each thing once."""
    records = [record for records in subjects.values() for record in records]
    sittings = [sitting for record in records for sitting in record.sittings]
    software = listed(sorted({_software(sitting.software) for sitting in sittings}))
    displays = dict.fromkeys(part for sitting in sittings for part in _apparatus(sitting))
    apparatus = [f"Sessions were run by {software}.", *displays]
    people = list(_subjects(subjects))
    people += [f"Another {withdrawn} withdrew, and their data were not used."] * bool(withdrawn)
    people.append(_trials_left_out(records))
    return [" ".join(people), " ".join(apparatus), *_sessions(records)]


def _software(versions: Mapping[str, str]) -> str:
    psychopy = versions.get("psychopy") or versions.get("psychopy-lib")
    if psychopy is None:
        return f"psilab {versions['psilab']}"
    return f"psilab {versions['psilab']} on PsychoPy {psychopy}"


def _trials_left_out(records: Sequence[Record]) -> str:
    main = [
        (row, used)
        for record in records
        for row, used in zip(record.rows, record.analysed, strict=True)
        if row.trial_type == "main"
    ]
    reasons = Counter(_reason(row) for row, used in main if not used)
    if not reasons:
        return "Any practice was left out, and every main trial was valid."
    counts = listed(f"{count:,} for {reason}" for reason, count in reasons.most_common())
    return (
        f"Any practice was left out, as were {reasons.total():,} of {len(main):,} main trials: "
        f"{counts}."
    )


def _reason(row: Row) -> str:
    if row.valid:
        return "being in an unfinished block"
    # Records of format 1 give no reason.
    return _REASONS.get(row.text("invalid_reason"), "being unanswered or spoilt")


def _subjects(subjects: Subjects) -> Iterator[str]:
    headers = [records[0].header for records in subjects.values()]
    simulated = any(header.observer for header in headers)
    yield f"{counted(len(headers), 'simulated observer' if simulated else 'subject')} took part."
    if groups := [header.group for header in headers if header.group]:
        sizes = listed(f"{groups.count(name)} in group {name}" for name in sorted({*groups}))
        yield (
            "Unless the technician named one, groups were assigned by block randomisation: "
            f"{sizes}."
        )
    orders = sorted({header.order for header in headers if header.order[1:]})
    if len(orders) > 3:
        yield f"The sessions came in {len(orders)} different orders across subjects."
    elif orders:
        yield f"The order of sessions was {', or '.join(' then '.join(order) for order in orders)}."


def _sessions(records: Sequence[Record]) -> Iterator[str]:
    said = {id(record): methods_sentences(record) for record in records}
    names = list(dict.fromkeys(record.header.session_in_config for record in records))
    common = [
        s for s in said[id(records[0])] if names[1:] and all(s in own for own in said.values())
    ]
    if common:
        yield f"The sessions had this in common. {' '.join(common)}"
    for name in names:
        own = [record for record in records if record.header.session_in_config == name]
        finished = sum(record.finished for record in own)
        parts = [
            f"Session {name} was begun {counted(len(own), 'time')} and finished "
            f"{counted(finished, 'time')}."
        ]
        texts = dict.fromkeys(s for record in own for s in said[id(record)] if s not in common)
        whose = {text: _whose([r for r in own if text in said[id(r)]], own) for text in texts}
        for text in sorted(texts, key=lambda text: bool(whose[text])):
            parts.append(whose[text] + text[0].lower() + text[1:] if whose[text] else text)
        yield " ".join(parts)


def _whose(having: Sequence[Record], every: Sequence[Record]) -> str:
    """Open a sentence that holds for only some of a session's records."""
    if len(having) == len(every):
        return ""
    groups = {record.header.group or "" for record in having}
    if len(having) == sum((record.header.group or "") in groups for record in every):
        return f"In group {listed(sorted(groups))}, "
    return f"For {listed(dict.fromkeys(f'sub-{record.header.subject}' for record in having))}, "


def _apparatus(sitting: SittingHeader) -> Iterator[str]:
    if sitting.paced_by == "simulation":
        yield "Nothing was displayed."
        return
    if (display := sitting.display) is None:
        yield "psilab did not control the display."
        return
    monitor = Monitor.model_validate(display.monitor.model_dump())
    (width, height) = display.resolution_px
    curve, calibration = monitor.curve(), "Its luminance was not calibrated."
    if monitor.readings:
        calibration = (
            f"Its luminance ({curve.black:.3g} to {curve.white:.4g} cd/m², calibrated "
            f"{monitor.calibrated or 'on an unstated date'}) was "
            "linearised and dithered in software."
        )
    yield (
        f"The display ({width}×{height} pixels, {monitor.width_cm:g} cm wide, "
        f"{display.refresh_hz:.0f} Hz, paced by {sitting.paced_by}) was viewed from "
        f"{monitor.distance_cm:g} cm. {calibration}"
    )
    if display.queued_frames:
        queued = counted(display.queued_frames, "frame")
        yield f"Where the driver queued {queued}, times were corrected for that."
    if monitor.light_delay_s is not None:
        delay = f"{1000 * monitor.light_delay_s:.1f} ms"
        yield f"Light followed each flip by {delay}, which was not subtracted."
