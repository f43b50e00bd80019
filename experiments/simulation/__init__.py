"""Tries a study on simulated subjects.

`population` says who they are, a `job` has them sit some tracks, and `workers` spreads jobs over
cores or a cluster. Each job gives one table, with a row for each observer. `recovery`, `power` and
`optimise` are summaries of such tables. In a `rehearsal` the same population sits real sessions.
`request` chooses among the simulations, for the command and for `interface.simulate`.
"""
