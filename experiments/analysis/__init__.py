"""Trials go in as one table, and `Results` come out as tables.

`from_records` and `from_tables` gather the trials, and `splitting` cuts them into samples. `fits`,
`measures` or `tracks` give each subject's estimates, and `group` gives their means and tests.
`results` holds those tables. `findings`, `plots`, `report` and `json_view` are views of them.
"""
