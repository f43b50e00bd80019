"""The trial loop: stimulus, response, record, and only then learning."""

from engine import ImpossibleResponseError
from experiments.running.session import Session
from experiments.running.stage import Stage
from experiments.storage.record import Fields, Record, Writer
from experiments.terminal import progress, say

_END_S = 2.0


def learn(session: Session, fields: Fields, writer: Writer | None, quiet: bool = False) -> None:
    """A response that no model allows stays on record, and the session goes on."""
    try:
        beliefs = session.learn(fields)
    except ImpossibleResponseError as error:
        if not quiet:
            say(f"Trial {fields['trial']}: {error}.")
    else:
        if writer:
            writer.believe(fields["trial"], beliefs)


def sit(
    session: Session, stage: Stage, writer: Writer, record: Record, stop_after: int | None
) -> None:
    """Runs trials until the session is over or `stop_after` more have been shown."""
    look, name = stage.look, record.header["session"]
    text, breaks = look.config.text, look.config.breaks
    stage.message(look.pages(name)["instructions"])
    if record.rows and record.rows[-1]["trial_type"] == "practice" and not session.practising:
        stage.message(look.page(text.after_practice))
    number, shown, rested_at = len(record.rows), 0, session.done
    spoilt: list[Fields] = []

    def over() -> bool:
        enough = stop_after is not None and shown >= stop_after
        return session.at_rest and (enough or not session.left)

    with progress(f"Session {name}") as advance:
        while not over():
            advance(session.done, session.done + session.left)
            number, was_practising = number + 1, session.practising
            trial = session.present(stage, number)
            fields = trial.fields
            fields.update(trial=number, sitting=len(record.sittings) + 1)
            writer.append(trial)
            learn(session, fields, writer)
            session.feedback(stage, fields)
            shown += bool(len(trial.flip_times))
            if not fields["valid"]:
                spoilt.append(fields)
            elif session.at_rest:  # good trials end a run only once their block is whole
                spoilt = []
            if over():
                break
            if len(spoilt) >= breaks.after_spoilt_trials:
                resume = look.config.keys.unused("r")
                say(_why_paused(spoilt, resume))
                stage.message(look.page(text.paused), keys=[resume])
                spoilt = []
            elif was_practising and not session.practising:
                stage.message(look.page(text.after_practice))
            elif session.at_rest and session.done - rested_at >= (breaks.every_trials or 1e99):
                rested_at = session.done
                percent = round(100 * session.done / (session.done + session.left))
                stage.message(look.page(text.pause, percent=percent), breaks.at_least_s)
        advance(session.done, session.done + session.left)
    if not session.left:
        writer.finish(session.result())
    stage.hold(look.page(text.end), _END_S)


def _why_paused(spoilt: list[Fields], resume: str) -> str:
    dropped = sum(bool(fields["dropped_frames"]) for fields in spoilt)
    cause = (
        f"{dropped} of them had dropped frames: close other programs and check the display"
        if dropped
        else "they had no answer: check on the subject and the keys"
    )
    return (
        f"PAUSED. {len(spoilt)} trials or blocks in a row were "
        f"spoilt, and will be replaced; {cause}. "
        f"In the session's window, {resume.upper()} goes on and Escape stops."
    )
