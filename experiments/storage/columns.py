"""The columns that every table has."""

from experiments.storage.headers import column

FIRST_COLUMNS = {
    "onset": column(
        "The flip that showed the stimulus, from the start of the session; the trial's first "
        "flip, if it ended sooner",
        "s",
    ),
    "duration": column("From that flip to the one that removed the last stimulus", "s"),
    "trial": column("The row's number in the record"),
    "sitting": column("Which run of the session the trial belongs to"),
    "trial_type": column(
        "The kind of trial",
        practice="A practice trial, which no track or analysis uses",
        warm_up="An easy warm-up trial, which no track or estimate uses",
        catch="An easy trial that checks the subject's attention, which no track or estimate uses",
        main="A trial of the study",
    ),
}
LAST_COLUMNS = {
    "key": column("The key that gave the first answer, or mouse"),
    "response_time": column(
        "From the onset to that press, unless Escape was pressed in between", "s"
    ),
    "early_press": column("From the onset to a press that came before answers counted", "s"),
    "late_press": column("From the onset to a press that came after the time was up", "s"),
    "phase_onsets": column("Each phase's first flip, in s from the onset; n/a if it was not shown"),
    "seed": column("The random seed that determines every frame of the trial's stimuli"),
    "dropped_frames": column("Refreshes missed or cut short during the stimuli"),
    "valid": column("1 if answered and, except in a pilot, shown with no dropped frame"),
    "invalid_reason": column(
        "Why the trial was not valid",
        missed="No answer came",
        early="The only press came too early",
        late="The answer came too late",
        dropped="Frames were dropped",
        interrupted="The session was paused during the trial",
        fixation="The subject broke fixation, or another device spoilt the trial",
        focus="The window lost the keyboard's focus",
        device="A device failed",
        unshowable="The display could not show the stimulus as stated",
    ),
    "analysed": column("1 if analyses use the row"),
}
CODED_COLUMNS = {
    "response": column("The coded response, which the tracks and models use"),
    "correct": column("1 if the answer was correct"),
}
RESPONSE_DEADLINE = "response_deadline"  # a column of studies whose models describe response times
DEVICE_COLUMNS = {
    "device_events": column("Each event's time from the onset in s, its name and its value"),
}
RESERVED = {
    *DEVICE_COLUMNS,
    "event_log",
    *FIRST_COLUMNS,
    *LAST_COLUMNS,
    *CODED_COLUMNS,
    "phase_markers",
    "long_adaptor",
    "track",
}
